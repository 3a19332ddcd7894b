"""`knob-thompson`: when to hold, when to try another setting, and when to flee one."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array
from controllers.control.limits import same_setting
from controllers.control.policy import ControlPolicy, Move, Reading
from controllers.control.spec import ControlSpec
from controllers.control.surface.choice import Choice
from controllers.control.surface.coordinates import KnobAxes
from controllers.control.surface.findings import findings, in_words
from controllers.control.surface.model import FIRST_READINGS, Knowledge, Model
from controllers.control.surface.steps import STEP, nearby, step_toward
from controllers.shapes import Json

# After this many readings near the present load, it rests between trials for this share of them,
# and at most so long: a deploy may have made another setting better without touching this one.
EXPLORING, REST_SHARE, LONGEST_REST = 45, 0.2, 200
ROAMING = 80  # readings after which trials keep next to the best setting
# A trial takes one reading, and one more for every so many so far: what is left to find is small.
READINGS_PER_EXTRA, LONGEST_TRIAL = 12, 8
# In the load's logarithm: a change that calls for a fresh look, and how far experience carries.
NEW_LOAD, SIMILAR_LOAD = 0.2, 0.3
LOAD_SMOOTHING = 0.3
LONGEST_WAY = 30  # steps
PATIENCE = 3  # periods for which it goes on advising a move that is not made
LONGEST_LEG = 8  # moves of `max_change` in flight, before it stops to see if the way is right
FAR_FROM_KNOWN = 2 * STEP
# Readings over a ceiling in which the miss has not shrunk by this many deviations of noise. The
# knobs are then not the cause, so it goes back to where it was, and says so.
GIVE_UP_AFTER, PROGRESS = 6, 3.0

AT_REST = "holding: this is the best setting found for this load"


@dataclass
class SurfaceState:
    known: Knowledge
    heading: Array  # the setting to reach, and then to stay at
    refuge: Array  # the setting to flee to
    fled_from: Array  # the last setting at which that brought progress
    on_trial: bool = False
    travel: int = 0  # periods left in which to get there
    stay: int = 0  # readings left to take there
    settled: bool = True  # whether the latest reading was the second or later at its setting
    load: float = 0.0  # smoothed
    chosen_at_load: float = 0.0
    fruitless_readings: int = 0
    least_excess: float = math.inf  # since a ceiling broke


class KnobThompson(ControlPolicy):
    """Finds the setting that minimizes or maximizes a signal, in small steps from your own."""

    optimises = True
    state: SurfaceState

    def __init__(self, spec: ControlSpec) -> None:
        super().__init__(spec)
        self.hints, self.knobs = spec.hint_signs(), KnobAxes(self.limits)
        own = self.limits.initial
        self.state = SurfaceState(Knowledge.blank(self), own, own, own)

    @property
    def model(self) -> Model:
        return Model(self.state.known, self, self.knobs, self.hints)

    @property
    def unreachable(self) -> bool:
        return self.state.fruitless_readings >= GIVE_UP_AFTER

    def learn(self, observation: Reading, action: Move, outcome: Reading) -> None:
        state, model = self.state, self.model
        model.note_load(outcome.load)
        state.load += LOAD_SMOOTHING * (state.known.load - state.load)
        # The first reading after a change holds the reload, and an idle server shows nothing.
        state.settled = same_setting(observation.knobs, action.knobs)
        if state.settled and outcome.load != 0 and model.take(observation, outcome):
            state.travel = state.stay = 0

    def act(self, observation: Reading, rng: Generator) -> Move:
        move = self._move(observation, rng)
        if self.unreachable:
            return Move(move.knobs, f"a ceiling looks unreachable; {move.reason}")
        return move

    def _move(self, observation: Reading, rng: Generator) -> Move:
        state, setting = self.state, observation.knobs
        if observation.load == 0:
            if state.on_trial:  # which can no longer be judged
                return self._head_for(state.refuge, setting, stay=0)
            return Move(setting, "holding: the server is idle")
        if not self._broken(observation).any():
            if state.settled:
                state.fruitless_readings, state.least_excess = 0, math.inf
        elif self.model.ready and (move := self._over_a_ceiling(observation, rng)):
            return move

        if not observation.followed and not state.settled:
            self._follow_someone_to(setting)
        if state.travel > 0 and not same_setting(setting, state.heading):
            state.travel -= 1 if observation.followed else LONGEST_WAY // PATIENCE
            return Move(step_toward(self.model, setting, state.heading), self._purpose())
        state.travel = 0
        if state.known.readings < FIRST_READINGS:
            return Move(setting, "holding: measuring the setting in force")
        if not state.settled:
            return Move(setting, "holding: the first reading after a change includes the reload")
        return self._choose(setting, rng)

    def _follow_someone_to(self, setting: Array) -> None:
        """Whoever jumps to where it has never been knows something that the model does not."""
        self.state.heading = self.state.refuge = setting
        if self.model.distance_to_known(setting) > FAR_FROM_KNOWN:
            self.model.forget()

    def _choose(self, setting: Array, rng: Generator) -> Move:
        state, model = self.state, self.model
        state.stay = state.stay - 1 if same_setting(setting, state.heading) else 0
        new_load = abs(state.load - state.chosen_at_load) > NEW_LOAD
        if state.stay > 0 and not state.on_trial and not new_load:
            return Move(setting, AT_REST)
        if state.stay > 0 and state.on_trial and not Choice(model, setting).plainly_worse()[1]:
            return Move(setting, "holding: measuring a trial setting")

        model.refit()
        choice, records = Choice(model, setting), state.known.records
        best = state.refuge = choice.settings[choice.best]
        experience = int(records.readings[np.abs(records.loads - state.load) < SIMILAR_LOAD].sum())
        rest = int(min(REST_SHARE * max(experience - EXPLORING, 0), LONGEST_REST))
        if state.stay > 0 and not state.on_trial and rest > 0:  # a familiar load calls for no trial
            return self._head_for(best, setting, stay=min(state.stay, rest))
        # A trial that has won may have a better one beyond it.
        rests = state.on_trial and rest > 0 and not same_setting(best, setting)
        trial = None if rests else choice.trial(rng, far=experience < ROAMING)
        if trial is None:
            return self._head_for(best, setting, stay=rest)
        stay = min(1 + experience // READINGS_PER_EXTRA, LONGEST_TRIAL)
        return self._head_for(trial, setting, stay, on_trial=True)

    def _over_a_ceiling(self, reading: Reading, rng: Generator) -> Move | None:
        state, known, had_given_up = self.state, self.state.known, self.unreachable
        broken = self._broken(reading)
        over = known.axes.to_model(reading.signals) - known.axes.to_model(self.goals)
        if over @ broken < state.least_excess - PROGRESS * known.noise @ broken:
            state.fruitless_readings, state.least_excess = 0, float(over @ broken)
            state.fled_from = state.refuge if state.on_trial else reading.knobs
        else:
            state.fruitless_readings += reading.followed and state.settled
        if self.unreachable:
            if had_given_up:
                return None
            state.refuge = known.home = state.fled_from
            return self._head_for(state.fled_from, reading.knobs, stay=LONGEST_WAY)
        # A reload may break a ceiling by itself, so the first reading at a refuge is excused.
        return self._flee(reading, rng) if state.settled or state.on_trial else None

    def _flee(self, reading: Reading, rng: Generator) -> Move | None:
        state, model, setting = self.state, self.model, reading.knobs
        broken = self._broken(reading)
        if not state.settled:
            model.take(reading, reading)  # there will be no second reading to learn this from
        is_safe = state.on_trial or self._keeps_ceilings(state.refuge)
        if is_safe and not same_setting(state.refuge, setting):
            refuge = state.refuge
        elif not state.settled:
            return None
        else:
            options = nearby(model, setting, rng)
            steps = self.knobs.to_model(options) - self.knobs.to_model(setting)
            model.refit()
            belief = model.believe(np.vstack([setting, options]))
            hope = belief.doubts_beside(0) * rng.standard_normal(belief.means.shape) / 2
            scores = (belief.means + hope)[1:] @ broken
            refuge = options[np.argmin(np.where(steps.any(1), scores, np.inf))]
            leg = LONGEST_LEG * self.limits.max_change
            refuge = refuge.clip(setting - leg, setting + leg)
        self._head_for(refuge, setting, stay=1)
        return Move(refuge, self.describe_worst_miss(reading.signals))

    def _keeps_ceilings(self, setting: Array) -> bool:
        expected = self.state.known.axes.to_user(self.model.believe(setting[None]).means[0])
        return not (self.is_ceiling & (expected > self.goals + 1e-9 * self.goal_sizes)).any()

    def _broken(self, reading: Reading) -> Array:
        return 1.0 * (self.is_ceiling & (reading.signals > self.goals))

    def _head_for(self, goal: Array, setting: Array, stay: int, on_trial: bool = False) -> Move:
        state = self.state
        state.heading = self.limits.allowed(goal, in_force=goal)
        state.travel, state.stay, state.on_trial = LONGEST_WAY, stay, on_trial
        state.chosen_at_load = state.load
        if same_setting(state.heading, setting):
            return Move(setting, AT_REST)
        return Move(step_toward(self.model, setting, state.heading), self._purpose())

    def _purpose(self) -> str:
        if self.state.on_trial:
            return "trying a setting nearby that may be better"
        return "moving to the best setting found for this load"

    def spec_changed(self) -> None:
        state = self.state
        state.travel = state.stay = state.fruitless_readings = 0
        state.least_excess = math.inf
        state.known.home = self.limits.allowed(state.known.home, state.known.home)
        state.refuge = self.limits.allowed(state.refuge, state.refuge)

    def learned(self) -> Json:
        return findings(self.model)

    def explain(self) -> list[str]:
        return in_words(self.learned())
