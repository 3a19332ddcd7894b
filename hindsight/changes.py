"""What became of each advice, and every other move of the knobs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from controllers.arrays import Array, Mask
from controllers.shapes import Json
from hindsight.periods import Periods, Rows, differ

REPORTED = ("applied", "held", "rolled_back", "recommended")  # as a sidecar tells it
RESULTS = ("", *REPORTED, "not_applied", "pending", "outside")
CODE = {result: code for code, result in enumerate(RESULTS)}

# Gives the `request` and the `answer` of the decisions with these sequence numbers.
ReadDecisions = Callable[[Collection[int]], dict[int, Json]]


@dataclass(frozen=True)
class Changes:
    """An entry for each change, oldest first, as arrays.

    The same advice with the same result in periods that follow each other is one entry, from
    `first` to `last`. `told_in` is the period whose request says why, or -1.
    """

    first: Rows
    last: Rows
    result: Rows  # a position in RESULTS
    told_in: Rows
    before: Array  # knobs × entries
    after: Array

    def __len__(self) -> int:
        return len(self.first)

    def only(self, entries: Mask | Rows) -> "Changes":
        return Changes(**{name: column[..., entries] for name, column in vars(self).items()})

    def merged(self, other: "Changes") -> "Changes":
        both = {name: np.hstack([column, vars(other)[name]]) for name, column in vars(self).items()}
        return Changes(**both).only(np.argsort(both["first"], kind="stable"))

    def within(self, first: int, last: int) -> "Changes":
        """The entries from one period to another, cut to those."""
        those = self.only((self.last >= first) & (self.first <= last))
        return replace(those, first=those.first.clip(first), last=those.last.clip(max=last))

    def ended_as(self, *results: str) -> Mask:
        return np.isin(self.result, [CODE[result] for result in results])

    @property
    def repeats(self) -> Rows:
        return self.last - self.first + 1


def find(periods: Periods) -> Changes:
    """Return the changes inside the range.

    Where the caller reports no outcomes, advice was applied if the knobs then moved its way.
    """
    now, rows = periods.in_force, np.arange(len(periods))
    then = np.hstack([now[:, 1:], now[:, -1:]])
    has_moved, is_advice = differ(now, then).any(0), differ(now, periods.advised).any(0)
    went_its_way = ((then - now) * (periods.advised - now) > 0).any(0)
    result = np.select(
        [~is_advice, periods.only_recommends, rows == len(rows) - 1, went_its_way],
        [CODE[""], CODE["recommended"], CODE["pending"], CODE["applied"]],
        CODE["not_applied"],
    )
    after = np.where(result == CODE["applied"], then, periods.advised)

    told_in = np.full(len(rows), -1)
    permitted = periods.setting_at("request", "sidecar", "outcome", "knobs")
    for reported in REPORTED:
        about, told = _outcomes(periods, reported)
        result[about], told_in[about] = CODE[reported], told
        is_cut = ~np.isnan(permitted[:, told]) & (reported == "applied")
        after[:, about] = np.where(is_cut, permitted[:, told], periods.advised[:, about])
    advice = _folded(Changes(rows, rows, result, told_in, now, after).only(periods.inside))

    # Any other move shows in the next request, which may have a note on it.
    is_unasked = has_moved & (result != CODE["applied"])
    has_notes = periods.request("sidecar", "notes") > 0
    moved_before = np.append(False, is_unasked)[: len(rows)]
    earlier = np.where(moved_before, np.roll(now, 1, axis=1), now)
    outside = Changes(rows, rows, np.full(len(rows), CODE["outside"]), rows, earlier, now)
    return outside.only((moved_before | has_notes) & periods.inside).merged(advice)


def _outcomes(periods: Periods, result: str) -> tuple[Rows, Rows]:
    """Return the periods whose advice was reported to have this result, and those that said so."""
    told = np.flatnonzero(periods.digest.has(result, "request", "sidecar", "outcome", "result"))
    steps = periods.digest.numbers("answer", "step")
    named = periods.request("sidecar", "outcome", "step")
    about = np.minimum(np.searchsorted(steps, named[told]), told)
    is_known = (steps[about] == named[told]) & (about < told)
    return about[is_known], told[is_known]


def _folded(each: Changes) -> Changes:
    each = each.only(each.result != CODE[""])
    is_same = (np.diff(each.first) == 1) & (np.diff(each.result) == 0)
    for setting in (each.before, each.after):
        is_same &= ~differ(setting[:, 1:], setting[:, :-1]).any(0)
    is_same &= ~each.ended_as("applied", "rolled_back")[1:]  # each of those touched the server
    begins, ends = np.append(True, ~is_same)[: len(each)], np.append(~is_same, True)[: len(each)]
    return replace(each.only(begins), last=each.last[ends])


def described(periods: Periods, changes: Changes, read: ReadDecisions) -> list[Json]:
    """Return the entries as JSON, with the policy's reason and the sidecar's."""
    sequence = periods.digest.numbers("sequence").astype(int)
    rows = np.union1d(changes.first, changes.told_in[changes.told_in >= 0])
    logged = read(sequence[rows].tolist())
    moved, entries = differ(changes.before, changes.after), []
    columns = changes.first, changes.last, changes.result, changes.told_in
    for entry, (first, last, code, told_in) in enumerate(zip(*columns, strict=True)):
        told = logged.get(sequence[told_in], {}) if told_in >= 0 else {}
        sidecar = told.get("request", {}).get("sidecar", {})
        if RESULTS[code] == "outside":
            reason, why = "", "; ".join(sidecar.get("notes", ()))
        else:
            reason = logged.get(sequence[first], {}).get("answer", {}).get("reason", "")
            why = sidecar.get("outcome", {}).get("why", "")
        before, after = (
            periods.values_of(np.where(moved[:, entry], setting[:, entry], np.nan))
            for setting in (changes.before, changes.after)
        )
        entries.append(
            {
                "time": float(periods.time[first]),
                "until": float(periods.time[last]),
                "repeats": int(last - first + 1),
                "from": before,
                "to": after,
                "result": RESULTS[code],
                "reason": reason,
                "why": why,
            }
        )
    return entries


def newest(changes: Changes, most: int, first_of_all: Sequence[str]) -> Changes:
    """Return at most so many entries. Those with other results than these are dropped first."""
    by_rank = np.lexsort([changes.first, changes.ended_as(*first_of_all)])
    return changes.only(np.sort(by_rank[-most:]))
