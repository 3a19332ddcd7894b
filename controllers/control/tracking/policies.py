"""The tracking policies: the papers' two ways to explore, over a model of a real server."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array
from controllers.control.limits import same_setting
from controllers.control.policy import ControlPolicy, Move, Reading
from controllers.control.spec import ControlSpec
from controllers.control.tracking.demand import Demand
from controllers.control.tracking.explanation import RISE, explain_gains
from controllers.control.tracking.model import Forecast, Model, Prior
from controllers.control.tracking.moves import Chooser
from controllers.control.tracking.objective import Objective, Standing
from controllers.control.tracking.scale import LINEAR, Scale
from controllers.control.tracking.supervisor import Supervisor
from controllers.shapes import Json

# One reading may be an outlier.
READINGS_BEFORE_A_MOVE = 2
# The first reading after a change holds the reload, so it is neither learned from nor acted on.
SKIPS_RELOADS = True
# Standard deviations of a forecast's doubt that optimism takes off a miss: around a target, near a
# ceiling, where hope is riskier, and on top of those, now and then, while it is stuck.
OPTIMISM = 0.4
CEILING_OPTIMISM = 0.12
BOLD_OPTIMISM = 1.5
# Without hints, a gain is slight if it is under this share of the same knob's largest.
SLIGHT_GAIN = 0.6
RESIZED_BY = 8.0  # times: a range that changes by less is left to the gain
# Sampling redraws when ln det of the gains' covariance has moved this much, as lazy PSRL does.
REDRAW_AFTER = math.log(2)
QUICK_GAINS = 48  # signals × knobs; a decision of this size takes about a millisecond


@dataclass
class TrackingState:
    signal_scale: Scale
    knob_scale: Scale
    model: Model
    demand: Demand
    supervisor: Supervisor
    setting: Array  # the knobs that the model's level describes
    draw: Array  # for sampling: the error of each gain, in standard deviations
    drawn_at: float | None = None


class Tracking(ControlPolicy):
    state: TrackingState

    def __init__(self, spec: ControlSpec) -> None:
        super().__init__(spec)
        self.prior = Prior.of(spec)
        self.quick = self.prior.sign.size <= QUICK_GAINS
        self.state = TrackingState(
            signal_scale=Scale.of_signals(self.goals),
            knob_scale=Scale.of_knobs(self.limits),
            model=Model.start(self.prior),
            demand=Demand(),
            supervisor=Supervisor(self.goals, last_good=self.limits.initial),
            setting=self.limits.initial,
            draw=np.zeros(self.prior.sign.shape),
        )

    @abstractmethod
    def explore(self, forecast: Forecast, rng: Generator) -> tuple[Forecast, Array | float]:
        """The forecast to act on, and how many deviations of its doubt to hope for."""

    def learn(self, observation: Reading, action: Move, outcome: Reading) -> None:
        state = self.state
        if state.signal_scale.widen(observation.signals, outcome.signals):
            state.model = Model.start(self.prior)
        before, after = state.knob_scale.to_model(np.array([state.setting, action.knobs]))
        change = np.append(state.demand.observe(outcome.load), after - before)
        state.setting = action.knobs
        if state.model.readings:
            state.model.shift(change)
            if SKIPS_RELOADS and not same_setting(observation.knobs, action.knobs):
                state.model.coast()
                return
            if not observation.complete:
                state.model.coast()
        state.model.update(state.signal_scale.to_model(outcome.signals), self.prior)

    def act(self, observation: Reading, rng: Generator) -> Move:
        model, supervisor, setting = self.state.model, self.state.supervisor, observation.knobs
        if model.readings < READINGS_BEFORE_A_MOVE:
            return Move(setting, "holding: one reading is too few to act on")
        objective = Objective(self, self.state.signal_scale)
        forecast = objective.tempered(model.forecast(), observation.signals)
        standing = objective.standing(forecast, model.latest)
        counted = supervisor.stuck_periods
        supervisor.observe(standing, observation)
        if supervisor.doubts_gains and supervisor.stuck_periods > counted:
            model.doubt_gains(self.prior)
            forecast = objective.tempered(model.forecast(), observation.signals)

        # The operator sees the reading, so quote that unless it is on the other side of the goal.
        expected = objective.scale.to_user(forecast.held)
        agree = (expected - self.goals) * (observation.signals - self.goals) > 0
        trouble = self.describe_miss(standing.worst, np.where(agree, observation.signals, expected))
        if model.coasted:
            move = Move(setting, "holding: the first reading after a change includes the reload")
        else:
            chooser = Chooser(objective, self.limits, self.state.knob_scale, setting)
            move = self._choose(chooser, forecast, standing, trouble, rng)
        if supervisor.unreachable:
            goal = "ceiling" if self.is_ceiling[standing.worst] else "target"
            name = self.signal_names[standing.worst]
            return Move(move.knobs, f"the {goal} of {name} looks unreachable; {move.reason}")
        return move

    def _choose(
        self, chooser: Chooser, forecast: Forecast, standing: Standing, trouble: str, rng: Generator
    ) -> Move:
        supervisor, demand = self.state.supervisor, self.state.demand
        if supervisor.idle:
            where = "last good" if supervisor.has_met_goals else "initial"
            return Move(supervisor.last_good, f"the server looks idle: keeping its {where} setting")

        at_rest = not supervisor.explores
        believed, optimism = (forecast, 0.0) if at_rest else self.explore(forecast, rng)
        setting = chooser.correction(believed, standing.broken, optimism, at_rest)
        if setting is not None:
            return Move(setting, trouble)

        if supervisor.looks_homeward and self.is_ceiling.any():
            # A signal that rests near its ceiling, as memory does after a peak, must not pin down
            # the knobs that have little to do with it.
            size = np.abs(forecast.gains[:, 1:])
            slight = np.where(
                self.prior.sign.any(0), self.prior.sign == 0, size < SLIGHT_GAIN * size.max(0)
            )
            at_peak = forecast.without(slight).at_load(demand.change_to(demand.peak))
            if (setting := chooser.step_home(at_peak)) is not None:
                supervisor.stepped_home()
                return Move(setting, "the ceilings have room: stepping toward the initial setting")

        if standing.far or standing.broken.any():
            return Move(chooser.setting, f"holding: {trouble}, but no move is expected to help")
        return Move(chooser.setting, "holding: no goal is missed by more than noise could explain")

    def spec_changed(self) -> None:
        state, old = self.state, self.state.supervisor
        state.supervisor = Supervisor(self.goals, last_good=self.limits.initial)
        if old.has_met_goals and np.array_equal(old.goals, self.goals):
            state.supervisor = Supervisor(self.goals, old.last_good, old.good_load, True)
        # A linear knob's unit comes from its range, and is useless for one of another size.
        scale = Scale.of_knobs(self.limits)
        resized = np.abs(np.log(scale.unit / state.knob_scale.unit)) > math.log(RESIZED_BY)
        if (resized & (state.knob_scale.bend == LINEAR)).any():
            state.knob_scale = scale
            state.model.doubt_gains(self.prior)

    @property
    def unreachable(self) -> bool:
        return self.state.supervisor.unreachable

    def explain(self) -> list[str]:
        state = self.state
        if not state.model.readings:
            return []
        rises = [(f"{RISE:.0%} more load", math.log(1 + RISE))]
        raised = state.setting + RISE * np.where(state.setting > 0, state.setting, self.limits.span)
        steps = state.knob_scale.to_model(raised) - state.knob_scale.to_model(state.setting)
        for j, name in enumerate(self.knob_names):
            amount = f"{RISE:.0%}" if state.setting[j] > 0 else f"{raised[j] - state.setting[j]:g}"
            rises.append((f"{amount} more {name}", steps[j]))
        of_load, *of_knobs = explain_gains(
            state.model, self.prior, state.signal_scale, self.signal_names, rises
        )
        return of_knobs if state.demand.latest is None else [*of_knobs, of_load]

    def learned(self) -> Json:
        state, forecast = self.state, self.state.model.forecast()
        expected = state.signal_scale.to_user(forecast.held)

        def describe(i: int) -> Json:
            gains = [
                {"mean": float(forecast.gains[i, j]), "deviation": float(forecast.gain_doubt[i, j])}
                for j in range(1 + len(self.knob_names))
            ]
            return {
                "expected": float(expected[i]) if state.model.readings else None,
                "noise": float(forecast.noise[i]),
                "load_gain": gains[0],
                "gains": dict(zip(self.knob_names, gains[1:], strict=True)),
            }

        return {
            "readings": state.model.readings,
            "changes_detected": state.model.alarms,
            "unreachable": state.supervisor.unreachable,
            "idle": state.supervisor.idle,
            "signals": {name: describe(i) for i, name in enumerate(self.signal_names)},
        }


class TrackingOfu(Tracking):
    """Learns each knob's effect as it goes, moves rarely, and explores by optimism."""

    def explore(self, forecast: Forecast, rng: Generator) -> tuple[Forecast, Array | float]:
        usual = np.where(self.is_ceiling, CEILING_OPTIMISM, OPTIMISM)
        return forecast, usual + BOLD_OPTIMISM * self.state.supervisor.bold


class TrackingPsrl(Tracking):
    """Learns each knob's effect as it goes, moves rarely, and explores by posterior sampling."""

    def explore(self, forecast: Forecast, rng: Generator) -> tuple[Forecast, Array | float]:
        state = self.state
        root = np.linalg.cholesky(forecast.gain_covariance[:, 1:, 1:])
        log_det = 2 * float(np.log(root.diagonal(axis1=1, axis2=2)).sum())
        # A draw that promises nothing brings no move, and so no news to end it.
        stuck = state.supervisor.stuck_periods > 0
        if stuck or state.drawn_at is None or abs(log_det - state.drawn_at) > REDRAW_AFTER:
            state.draw, state.drawn_at = rng.standard_normal(state.draw.shape), log_det
        gains = forecast.gains.copy()
        gains[:, 1:] += (root @ state.draw[:, :, None])[..., 0]
        gains[:, 1:] = self.prior.obey_hints(gains[:, 1:])
        return forecast._replace(gains=gains), 0.0
