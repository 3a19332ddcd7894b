"""What became of the requests, in the same terms for both kinds of controller with knobs."""

from typing import NamedTuple

import numpy as np

from controllers.arrays import Array
from hindsight.digest import Digest

FEWEST_ENDED = 3  # requests, from which to tell a time that is longer than their period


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
    longest_wait: Array  # in the queue

    @classmethod
    def of(cls, digest: Digest, kind: str) -> "Traffic":
        return _of_pool(digest) if kind == "pool" else _of_visitors(digest)


def _of_visitors(digest: Digest) -> Traffic:
    def figure(name: str) -> Array:
        return digest.numbers("request", "visitors", name)

    seconds, answers = figure("seconds"), figure("answers")
    left, shed, queue = (_or_zero(figure(name), seconds) for name in ("left", "shed", "queue"))
    unknown = np.full(len(digest), np.nan)
    requests = answers + left + shed
    times = figure("answer_seconds"), figure("longest_wait")
    return Traffic(seconds, requests, answers, shed, left, unknown, queue, *times)


def _of_pool(digest: Digest) -> Traffic:
    def figure(name: str) -> Array:
        return digest.numbers("request", name)

    seconds, answers, waiting = figure("seconds"), figure("answers"), figure("waiting")
    arrivals, failures = figure("arrivals"), _or_zero(figure("failures"), answers)
    # By Little's law: waiting for the server, and at it.
    ended = np.where(answers > 0, np.maximum(answers + failures, 1), np.nan)
    wait = waiting * seconds / np.maximum(arrivals, ended)
    took = wait + figure("in_flight") * seconds / ended
    # The law fails for a pile from which hardly a request comes back.
    took = np.where((ended < FEWEST_ENDED) & (took > seconds), np.nan, took)
    unknown, refusals = np.full(len(digest), np.nan), figure("refusals")
    return Traffic(seconds, arrivals, answers, refusals, unknown, failures, waiting, took, unknown)


def _or_zero(values: Array, beside: Array) -> Array:
    """The log leaves out a figure that is at its default of 0."""
    return np.where(np.isnan(values) & ~np.isnan(beside), 0, values)
