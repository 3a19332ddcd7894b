"""`knob-thompson`: when to hold, when to try another setting, and when to flee one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array
from controllers.control.limits import same_setting
from controllers.control.policy import ControlPolicy, Move, Reading
from controllers.control.spec import ControlSpec
from controllers.control.surface import upgrades
from controllers.control.surface.comparison import PRESENT, Comparison
from controllers.control.surface.findings import findings, sentences
from controllers.control.surface.knowledge import SurfaceKnowledge
from controllers.control.surface.model import SurfaceModel
from controllers.control.surface.recorder import Recorder
from controllers.control.surface.space import SettingSpace
from controllers.control.surface.tuning import SurfaceTuning
from controllers.core.cleaning import Screen, Verdict
from controllers.core.price import Price
from controllers.core.rest import Rest
from controllers.shapes import Json

AT_REST = "holding: this is the best setting found for this load"


@dataclass
class SurfaceState:
    """What `knob-thompson` knows, and what it is in the middle of."""

    known: SurfaceKnowledge
    screen: Screen
    heading: Array  # the setting to reach, and then to stay at
    refuge: Array  # the setting to flee to
    fled_from: Array  # the last setting at which fleeing brought progress
    travel: int = 0  # periods left in which to reach the heading
    on_trial: bool = False  # whether the heading is a trial
    stay: int = 0  # readings that the trial has still to take
    rest: Rest = field(default_factory=Rest)  # from trials
    price: Price = field(default_factory=Price)
    settled: bool = True  # whether the latest reading was the second or later at its setting
    load: float = 0.0  # smoothed
    chosen_at_load: float = 0.0

    was_broken: bool = False  # whether the reading before broke a limit
    fruitless_readings: int = 0  # with a limit broken, and no progress
    least_excess: float = math.inf  # since it broke
    shunning: Rest = field(default_factory=Rest)  # of the trials that broke one


class KnobThompson(ControlPolicy):
    """Finds the setting that minimizes or maximizes a signal, in small steps from your own."""

    version = 2
    optimises = True
    takes_choices = "all"
    tuning = SurfaceTuning()
    state: SurfaceState

    def __init__(self, spec: ControlSpec, tuning: SurfaceTuning = tuning) -> None:
        super().__init__(spec)
        self.tuning, self.hints, choices = tuning, spec.hint_signs(), self.choice_knobs
        is_unordered = [name in choices and choices[name].is_unordered for name in spec.knobs]
        self.space = SettingSpace(self.limits, is_unordered, tuning)
        self._sizes, self._has_limits = np.abs(self.goals).tolist(), bool(self.is_limit.any())
        own, signals = self.limits.initial, len(self.goals)
        known = SurfaceKnowledge.blank(signals, own, tuning)
        self.state = SurfaceState(known, Screen.of(signals), own, own, own)

    @property
    def model(self) -> SurfaceModel:
        return SurfaceModel(self.state.known, self, self.space, self.hints)

    @property
    def unreachable(self) -> bool:
        """After so many readings with no progress, the knobs are not what breaks the limit."""
        return self.state.fruitless_readings > self.tuning.first_readings

    def learn(self, observation: Reading, action: Move, outcome: Reading) -> None:
        self._learn(Recorder(self.model), observation, outcome)

    def study(self, readings: Sequence[Reading]) -> None:
        recorder = Recorder(self.model, defers_fits=True)
        for before, reading in pairwise(readings):
            if reading.complete:
                self._learn(recorder, before, reading)
        if self.state.known.readings:
            self.model.refit(readings[-1].knobs)

    def _learn(self, recorder: Recorder, before: Reading, reading: Reading) -> None:
        state, known, tuning = self.state, self.state.known, self.tuning
        was_held, was_settled = state.screen.is_holding, state.settled
        # The first reading after a change holds the reload.
        state.settled = same_setting(before.knobs, reading.knobs)
        verdict = state.screen.judge(reading.signals.tolist(), self._sizes, tuning)
        is_confirmed = verdict is Verdict.CONFIRMS and before.complete
        if is_confirmed and was_settled:
            self._take(recorder, before, reading.signals if state.settled else before.signals)

        known.clock += 1
        known.demand.observe(reading.load, tuning)
        state.load += tuning.smoothing * (known.demand.coordinate - state.load)
        if state.settled and verdict is not Verdict.HELD_BACK:
            was_wild = was_held and not is_confirmed
            self._take(recorder, reading, before.signals * np.nan if was_wild else before.signals)

    def _take(self, recorder: Recorder, reading: Reading, neighbour: Array) -> None:
        """An idle server shows nothing."""
        state = self.state
        if reading.load != 0 and recorder.take(reading, neighbour):
            state.travel, state.stay, state.rest = 0, 0, Rest()

    def act(self, observation: Reading, rng: Generator) -> Move:
        state, tuning = self.state, self.tuning
        state.price.advance(1, tuning)
        if state.shunning.is_on:
            state.shunning.advance(1, tuning.shunning)
            if not state.shunning.is_on:
                self.model.forget_lone_breaks()
        move = self._move(observation, rng)
        if self.unreachable:
            limit = (
                "floor"
                if (self.sides[self.broken_limits(observation.signals)] < 0).any()
                else "ceiling"
            )
            return Move(move.knobs, f"a {limit} looks unreachable; {move.reason}")
        return move

    def _move(self, reading: Reading, rng: Generator) -> Move:
        state, setting, tuning = self.state, reading.knobs, self.tuning
        if reading.load == 0:
            if state.on_trial:  # which can no longer be judged
                return self._head_for(state.refuge, setting)
            return Move(setting, "holding: the server is idle")
        if self._has_limits and (move := self._mind_limits(reading, rng)):
            return move

        if not reading.followed and not state.settled:
            self._follow_someone_to(setting)
        if state.travel > 0 and not same_setting(setting, state.heading):
            state.travel -= 1 if reading.followed else tuning.longest_way // tuning.patience
            return Move(self.space.step_toward(setting, state.heading), self._purpose())
        state.travel = 0
        if state.known.readings < tuning.first_readings:
            return Move(setting, "holding: measuring the setting in force")
        if not state.settled:
            return Move(setting, "holding: the first reading after a change includes the reload")
        if state.screen.is_holding:
            return Move(setting, "holding: a reading this far out needs a second to confirm it")
        return self._stay(setting) or self._choose(setting, rng)

    def _follow_someone_to(self, setting: Array) -> None:
        """Whoever jumps to where it has never been knows something that the model does not."""
        state = self.state
        state.heading = state.refuge = setting
        if self.model.distance_to_known(setting) > 2 * self.tuning.step:
            state.known.forget()
            state.rest = Rest()

    def _stay(self, setting: Array) -> Move | None:
        """Hold, while a trial or a rest goes on."""
        state, tuning = self.state, self.tuning
        if not same_setting(setting, state.heading):
            state.rest.end()
        elif state.on_trial:
            state.stay -= 1
            if state.stay > 0 and not self._compare(setting).is_plainly_worse()[PRESENT]:
                return Move(setting, "holding: measuring a trial setting")
        elif state.rest.is_on:
            state.rest.advance(1, tuning.between_trials)
            if state.rest.is_on and abs(state.load - state.chosen_at_load) <= tuning.load_band:
                return Move(setting, AT_REST)
        return None

    def _choose(self, setting: Array, rng: Generator) -> Move:
        state, tuning, records = self.state, self.tuning, self.state.known.records
        self.model.refit(setting)
        compared = self._compare(setting)
        best = state.refuge = compared.settings[compared.best]
        is_at_load = np.abs(records.loads - state.load) < 2 * tuning.load_band
        experience = int(records.readings[is_at_load].sum())
        is_familiar, is_at_best = experience > tuning.exploring, same_setting(best, setting)
        if is_familiar and state.rest.is_on:  # a new load that it knows calls for no trial
            state.price.note_unrest(not is_at_best)
            return self._head_for(best, setting)

        state.rest.end()
        # A trial that has won may have a better one beyond it.
        has_lost = state.on_trial and not is_at_best
        goes_far = experience < 2 * tuning.exploring
        trial = None if has_lost and is_familiar else compared.trial(rng, goes_far)
        if trial is None:
            if is_familiar:
                state.rest.begin(tuning.between_trials)
            return self._head_for(best, setting)
        if self.model.has_untried_choice(trial[None]).any():
            state.rest = Rest()  # so that the last of many choices need not wait for ever
        return self._head_for(trial, setting, tuning.trial_readings)

    def _compare(self, setting: Array) -> Comparison:
        return Comparison(self.model, setting, self.state.price.share(self.tuning))

    def _mind_limits(self, reading: Reading, rng: Generator) -> Move | None:
        """A trial ends at the first sign of harm. Elsewhere that sign may be a reload or a bad
        reading, so it takes two in a row."""
        state, was_broken = self.state, self.state.was_broken
        state.was_broken = any(self.broken_limits(reading.signals).tolist())
        if not state.was_broken:
            if state.settled:
                state.fruitless_readings, state.least_excess = 0, math.inf
            return None
        if not state.known.readings or not (was_broken or state.on_trial):
            return None

        if not state.on_trial and self._contradicts_its_record(reading):
            # Fleeing leaves the change detector no time, and old records would lead it back here.
            Recorder(self.model).start_afresh(reading)
            state.refuge, state.rest = reading.knobs, Rest()
        had_given_up = self.unreachable
        self._watch_progress(reading)
        if self.unreachable:
            if had_given_up:
                return None
            state.refuge = state.known.home = state.fled_from
            state.rest.remaining = self.tuning.longest_way
            return self._head_for(state.fled_from, reading.knobs)
        if state.on_trial and not same_setting(state.refuge, reading.knobs):
            return self._end_trial(reading)
        return self._flee(reading, rng) if state.settled else None

    def _contradicts_its_record(self, reading: Reading) -> bool:
        """Whether a limit is broken by far more than noise where it was known to be kept."""
        model, known, tuning = self.model, self.state.known, self.tuning
        row = known.records.find(reading.knobs, known.demand.coordinate, tuning.load_band)
        if row is None or not self.state.settled or model.breaks_a_limit(known.records.means[row]):
            return False
        worse_by = self.sides * (model.scales.to_model(reading.signals) - known.records.means[row])
        is_far = worse_by > 2 * tuning.outlier * model.noise
        return bool((is_far & self.broken_limits(reading.signals)).any())

    def _watch_progress(self, reading: Reading) -> None:
        state, model, is_broken = self.state, self.model, self.broken_limits(reading.signals)
        value, goal = model.scales.to_model(np.array([reading.signals, self.goals]))
        excess = float(self.sides * (value - goal) @ is_broken)
        if excess < state.least_excess - self.tuning.outlier * model.noise @ is_broken:
            state.fruitless_readings, state.least_excess = 0, excess
            state.fled_from = state.refuge if state.on_trial else reading.knobs
        elif not model.has_untried_names():
            state.fruitless_readings += reading.followed and state.settled

    def _end_trial(self, reading: Reading) -> Move:
        state = self.state
        if not state.settled or state.screen.is_holding:  # no second reading will bear it out
            Recorder(self.model).take(reading, reading.signals)
        state.shunning.begin(self.tuning.shunning)
        self._head_for(state.refuge, reading.knobs)
        return Move(state.refuge, self.describe_worst_miss(reading.signals))

    def _flee(self, reading: Reading, rng: Generator) -> Move:
        """Go to the refuge if that is safe, and else a step the way that the model suggests."""
        state, model, setting, tuning = self.state, self.model, reading.knobs, self.tuning
        refuge = state.refuge
        if same_setting(refuge, setting) or model.breaks_a_limit(
            model.believe(refuge[None]).means[0]
        ):
            has_moved = np.ptp(state.known.records.settings[state.known.records.used], axis=0).any()
            options = self.space.nearby(
                setting, tuning.step if has_moved else tuning.first_step, rng
            )
            if (is_untried := model.has_untried_choice(options)).any():
                options = options[is_untried]
            model.refit(setting)
            belief = model.believe(np.vstack([setting, options]))
            hope = belief.doubts_beside(0) * rng.standard_normal(belief.means.shape) / 2
            scores = (belief.means + hope)[1:] @ (self.sides * self.broken_limits(reading.signals))
            refuge = options[np.argmin(np.where((options != setting).any(1), scores, np.inf))]
            # It stops after a few moves of `max_change`, to see whether the way is right.
            leg = tuning.longest_way // tuning.patience * self.limits.max_change
            refuge = refuge.clip(setting - leg, setting + leg)
        state.rest.end()
        self._head_for(refuge, setting)
        return Move(refuge, self.describe_worst_miss(reading.signals))

    def _head_for(self, goal: Array, setting: Array, trial_readings: int = 0) -> Move:
        state = self.state
        state.heading = self.limits.allowed(goal, in_force=goal)
        state.travel, state.chosen_at_load = self.tuning.longest_way, state.load
        state.stay, state.on_trial = trial_readings, trial_readings > 0
        if same_setting(state.heading, setting):
            return Move(setting, AT_REST)
        return Move(self.space.step_toward(setting, state.heading), self._purpose())

    def _purpose(self) -> str:
        if self.state.on_trial:
            return "trying a setting nearby that may be better"
        return "moving to the best setting found for this load"

    def spec_changed(self) -> None:
        state = self.state
        state.travel = state.stay = state.fruitless_readings = 0
        state.least_excess, state.rest, state.price = math.inf, Rest(), Price()
        state.known.home = self.limits.allowed(state.known.home, state.known.home)
        state.refuge = self.limits.allowed(state.refuge, state.refuge)

    def upgrade(self, stored: Json, version: int) -> Json:
        return upgrades.from_version_1(stored, self.senses != 0, self.tuning)

    def learned(self) -> Json:
        return findings(self.model)

    def explain(self) -> list[str]:
        return sentences(self.learned())
