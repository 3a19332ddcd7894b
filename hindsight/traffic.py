"""What became of the requests, in the same terms for both kinds of controller with knobs."""

from typing import NamedTuple

import numpy as np

from controllers.arrays import Array
from hindsight.digest import Digest


class Traffic(NamedTuple):
    """Counts and means for each period. NaN is a figure that was not reported."""

    seconds: Array
    requests: Array  # that were seen: a queue that is too full to join hides the others
    answers: Array
    refused: Array  # with those that were shed
    left: Array  # before their answer
    failed: Array
    queue: Array
    answer_seconds: Array

    @classmethod
    def of(cls, digest: Digest, kind: str) -> "Traffic":
        return _of_pool(digest) if kind == "pool" else _of_visitors(digest)

    @property
    def lost(self) -> Array:
        return self.refused + np.nan_to_num(self.left) + np.nan_to_num(self.failed)


def _of_visitors(digest: Digest) -> Traffic:
    def figure(name: str) -> Array:
        return digest.numbers("request", "visitors", name)

    seconds, answers = figure("seconds"), figure("answers")
    left, shed, queue = (_or_zero(figure(name), seconds) for name in ("left", "shed", "queue"))
    unknown = np.full(len(digest), np.nan)
    requests = answers + left + shed
    return Traffic(seconds, requests, answers, shed, left, unknown, queue, figure("answer_seconds"))


def _of_pool(digest: Digest) -> Traffic:
    def figure(name: str) -> Array:
        return digest.numbers("request", name)

    seconds, answers, waiting = figure("seconds"), figure("answers"), figure("waiting")
    arrivals, failures = figure("arrivals"), _or_zero(figure("failures"), answers)
    # By Little's law: at the server, and waiting for it.
    ended = np.where(answers > 0, np.maximum(answers + failures, 1), np.nan)
    took = figure("in_flight") * seconds / ended + waiting * seconds / np.maximum(arrivals, ended)
    unknown = np.full(len(digest), np.nan)
    return Traffic(seconds, arrivals, answers, figure("refusals"), unknown, failures, waiting, took)


def _or_zero(values: Array, beside: Array) -> Array:
    """The log leaves out a figure that is at its default of 0."""
    return np.where(np.isnan(values) & ~np.isnan(beside), 0, values)
