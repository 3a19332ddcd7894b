"""Turns readings of unknown scale, with outliers and deploys among them, into records."""

import math
from statistics import NormalDist

import numpy as np

from controllers.arrays import Array
from controllers.control.policy import Reading
from controllers.control.surface.knowledge import SignalKnowledge
from controllers.control.surface.model import SurfaceModel
from controllers.core.change import ChangeDetector, Noise, surprise_of
from controllers.core.cleaning import corroborated
from controllers.core.scale import Scale
from controllers.shapes import SMALLEST_NUMBER


class Recorder:
    """Writes to what `model` knows. With `defers_fits`, as for a long recording, it never fits or
    asks the Gaussian processes, and the caller refits them at the end."""

    def __init__(self, model: SurfaceModel, defers_fits: bool = False) -> None:
        self.model, self.known, self.tuning = model, model.known, model.tuning
        self.defers_fits = defers_fits

    def take(self, reading: Reading, earlier: Array) -> bool:
        """`earlier` has the signals of the period before, at the same setting, or NaN for none.
        Returns whether the server has changed, and all else was forgotten."""
        known, setting = self.known, reading.knobs
        if not known.readings or (
            known.readings < self.tuning.first_readings and known.records.are_all_at(setting)
        ):
            self._take_first(reading)
            return False
        signals = reading.signals.tolist()
        self._mend_scales(signals, setting)
        known.readings += 1
        if (row := self._row_of(setting)) is None:
            self._record(known.records.open(setting), self._first_values(reading, earlier))
            self._refit(setting)
            return False
        if has_changed := self._add_to(row, signals, earlier.tolist()):
            self.start_afresh(reading)
        return has_changed

    def start_afresh(self, reading: Reading) -> None:
        """Forget the server as it was, and begin with this reading of it as it is."""
        self.known.deploys += 1
        self.known.forget()
        self._take_first(reading)

    def _add_to(self, row: int, signals: list[float], earlier: list[float]) -> bool:
        """A record knows its own place better than a smooth model does, so it judges a reading."""
        records, tuning, values, has_changed = self.known.records, self.tuning, [], False
        load_gap = self.known.demand.coordinate - records.loads.item(row)
        means, count = records.means[row].tolist(), records.readings.item(row)
        for known, mean, signal, before in zip(
            self.known.signals, means, signals, earlier, strict=True
        ):
            expected = mean + known.load_gain * load_gap
            variance = (
                known.noise.variance * (1 + 1 / count) + known.load_gain_variance * load_gap**2
            )
            surprise = surprise_of(known.scale.to_model(signal) - expected, variance, tuning)
            known.noise.learn(surprise, variance, tuning)
            if signal == 0 and before:
                self._note_blip(known, before)
            has_changed |= known.detector.fires_on(surprise, tuning)
            values.append(expected + surprise * math.sqrt(variance))
        self._record(row, values)
        return has_changed

    def _note_blip(self, known: SignalKnowledge, blip: float) -> None:
        """A count that was zero in all its first readings looks free of noise, until it blips."""
        if known.noise.deviation < self.tuning.wild_factor * self.tuning.least_noise:
            size = abs(known.scale.to_model(blip) - known.scale.to_model(0))
            known.noise.variance = max(known.noise.variance, (size / self.tuning.outlier) ** 2)

    def _first_values(self, reading: Reading, earlier: Array) -> list[float]:
        """Clean the first reading of a new record. Only the reading before can tell an outlier from
        a cliff there."""
        model, outlier = self.model, self.tuning.outlier
        values, befores = model.scales.to_model(np.array([reading.signals, earlier]))
        if self.defers_fits:
            return values.tolist()
        belief = model.believe(reading.knobs[None])
        spreads = np.sqrt(np.maximum(belief.covariances[:, 0, 0], 0) + model.noise**2)
        cleaned = []
        for value, before, expected, spread, noise, sense in np.transpose(
            [values, befores, belief.means[0], spreads, model.noise, model.policy.senses]
        ).tolist():
            before = expected if math.isnan(before) else before
            plausible = min(max(value, expected - outlier * spread), expected + outlier * spread)
            value = corroborated(value, before, plausible)
            # The reading before held the reload, so this one has no reason to be much worse. Where
            # it is, hope wins: a record that is too good gets measured again, and a bad one not.
            if sense * (value - before) > outlier * noise:
                hoped = expected - sense * spread
                value = corroborated(before + sense * outlier * noise, hoped, value)
            cleaned.append(value)
        return cleaned

    def _take_first(self, reading: Reading) -> None:
        """Find the scale and the noise by medians, as nothing else can yet tell an outlier."""
        known, tuning = self.known, self.tuning
        known.home, known.first[known.readings] = reading.knobs, reading.signals
        known.readings += 1
        middles = []
        for index, signal in enumerate(known.signals):
            readings = known.first[: known.readings, index]
            scale = self._scale_of(index, readings)
            signal.past_bend = sum(map(scale.is_past_bend, readings.tolist()))
            signal.scale = _straightened(scale) if signal.past_bend > 1 else scale
            signal.detector = ChangeDetector()
            values = list(map(signal.scale.to_model, readings.tolist()))
            middles.append(float(np.median(values)))
            signal.noise = Noise(tuning.noise_prior**2)
            if known.readings == tuning.first_readings:
                # So few readings understate their spread, and are worth about two in the estimate.
                spread = np.median(np.abs(np.subtract(values, middles[-1])))
                spread /= NormalDist().inv_cdf(0.75) * (1 - 1 / len(values))
                signal.noise = Noise(max(float(spread), tuning.least_noise) ** 2, weight=2.0)
        known.records.readings[:] = 0
        row = known.records.open(reading.knobs)
        for _ in range(known.readings):
            self._record(row, middles)
        self._refit(reading.knobs)

    def _scale_of(self, index: int, readings: Array) -> Scale:
        """Logarithms, in which a heavy tail is tame, unless the goal is zero or under."""
        goal, sense = self.model.policy.goals.item(index), self.model.policy.senses[index]
        sizes = [abs(goal), float(np.median(np.abs(readings))), float(np.abs(readings).max()), 1.0]
        size = next(size for size in sizes if size > SMALLEST_NUMBER)
        if goal > 0:
            return Scale.of_goal(goal, self.model.policy.sides[index] < 0, self.tuning)
        if not sense:
            return Scale(0.0, size)
        offset = self.tuning.offset_to_minimize if sense > 0 else self.tuning.signal_offset
        return Scale.logarithmic(size, offset)

    def _mend_scales(self, signals: list[float], setting: Array) -> None:
        """The second reading of a signal that has no logarithm shows that it needs none."""
        records = self.known.records
        for index, (known, signal) in enumerate(zip(self.known.signals, signals, strict=True)):
            known.past_bend += known.scale.is_past_bend(signal)
            if known.past_bend > 1 and not known.scale.is_linear:
                curved, known.scale = known.scale, _straightened(known.scale)
                means = np.array(list(map(curved.to_user, records.means[:, index].tolist())))
                records.means[:, index] = means / known.scale.unit
                slope = curved.slope_at(means.item(np.argmax(records.readings))) / known.scale.unit
                known.noise.variance = max(
                    known.noise.variance * slope**2, self.tuning.least_noise**2
                )
                self._refit(setting)

    def _row_of(self, setting: Array) -> int | None:
        records, row, load = self.known.records, self.known.latest_row, self.known.demand.coordinate
        is_at_load = abs(records.loads.item(row) - load) < self.tuning.load_band
        is_same = records.settings[row].tolist() == setting.tolist()
        if is_same and is_at_load and records.readings.item(row):
            return row
        return records.find(setting, load, self.tuning.load_band)

    def _record(self, row: int, values: list[float]) -> None:
        known = self.known
        known.records.add(row, known.demand.coordinate, known.clock, values, self.tuning.memory)
        known.latest_row = row

    def _refit(self, setting: Array) -> None:
        if not self.defers_fits:
            self.model.refit(setting)


def _straightened(curved: Scale) -> Scale:
    return Scale(0.0, curved.origin)
