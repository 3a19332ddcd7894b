"""When to answer new requests with 503, so that the others are served in time.

Once visitors leave a standing queue, shed while

    queue > answers a second * target wait

and stop when that has not been needed for a while. The queue counts only requests that wait for
something that shedding frees, so a server with cores and workers to spare never sheds.
See Nichols and Jacobson, "Controlling Queue Delay", 2012.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reflexes.overload import FEWEST_LOST

LOOK_SECONDS = 0.1  # between looks while a queue stands
# The target wait: a second at most, and little enough of the patience to leave time for the answer.
LONGEST_TARGET_WAIT = 1.0
TARGET_SHARE_OF_PATIENCE = 0.2
# An answer that took less, such as a static file, says nothing of how fast the queue moves.
QUICK_ANSWER_SECONDS = 0.025
MEMORY_SECONDS = 3.0  # of the mean rate and time of answers
# A shorter queue is chance, and never starts an episode.
SHORTEST_STANDING_QUEUE = 4
# Of those who have waited as long, this share must have left. Impatient health checks among patient
# clients are fewer, even on a small site.
LEFT_SHARE = 0.5
# An episode ends when nothing has had to be shed for this long.
CALM_SECONDS = 10.0
# Shedding hides whether visitors would still leave, so after this long the queue may grow again.
# Finding out costs about ten seconds of answers.
LONGEST_EPISODE = 180.0
# For a hidden queue, as shares of the patience: the time to an answer that it aims for, and the
# most that leaves time to wait for a worker.
HIDDEN_TARGET_TIME, HIDDEN_SLOWEST_ANSWER = 0.5, 1 - TARGET_SHARE_OF_PATIENCE
HIDDEN_DRAINING = 2.5  # times the patience and the memory: for late answers to end and to fade
HIDDEN_FEWEST_ANSWERS = 0.6  # of those before; they come in waves


class Abandoned(NamedTuple):
    """A request that the server still has, though its visitor has left.

    `age` is the seconds since the visitor asked, and `patience` the seconds that they waited.
    """

    age: float
    patience: float


class Pressure(NamedTuple):
    """What a server's queue and requests look like at one moment. It is the shedder's input."""

    queue: int = 0  # requests that wait for a worker, a PHP child or a core
    abandoned: Sequence[Abandoned] = ()
    silences: Sequence[float] = ()  # how long each of the others has heard nothing
    answer_times: Sequence[float] = ()  # of the answers since the last look
    untimed_answers: int = 0  # any others
    ages_in_service: Sequence[float] = ()  # of the requests that workers have
    is_full: bool = False  # whether every worker has one
    some_skip_the_queue: bool = True  # as static files do


@dataclass
class RecentAnswers:
    """Estimates the rate and the duration of a server's recent answers.

    Each field is a sum that fades, when `seconds` have passed, as

        sum = exp(-seconds / MEMORY_SECONDS) * sum + new
    """

    seconds: float = 0.0
    answers: float = 0.0
    answer_seconds: float = 0.0
    untimed_answers: float = 0.0

    def add(self, pressure: Pressure, seconds: float) -> None:
        quick = QUICK_ANSWER_SECONDS if pressure.some_skip_the_queue else 0
        slow = [time for time in pressure.answer_times if time >= quick]
        kept = math.exp(-seconds / MEMORY_SECONDS)
        self.seconds = kept * self.seconds + seconds
        self.answers = kept * self.answers + len(slow)
        self.answer_seconds = kept * self.answer_seconds + sum(slow)
        self.untimed_answers = kept * self.untimed_answers + pressure.untimed_answers

    @property
    def answer_time(self) -> float:
        return self.answer_seconds / self.answers if self.answers else 0.0

    def answers_in(self, seconds: float, with_untimed: bool = False) -> float:
        """Return how many answers the server gives in that time, at its recent rate."""
        answers = self.answers + with_untimed * self.untimed_answers
        return answers / self.seconds * seconds if self.seconds else 0.0


@dataclass
class HiddenQueue:
    """The guess that requests queue where they cannot be counted, as in a remote database.

    That looks like a slow outside service, until visitors leave, every worker is taken, and even
    those who get one are answered late. Few are served then, so it is safe to admit fewer. If it is
    a queue, answers become quick and stay as many; if they do not, it was something else. While the
    guess stands, there is a surplus if

        requests in service that are younger than the patience >
            answers a second * HIDDEN_TARGET_TIME * patience
    """

    patience: float
    answers_a_second: float  # when the workers were all taken
    age: float = 0.0

    def has_surplus(self, pressure: Pressure, recent: RecentAnswers) -> bool:
        return sum(age < self.patience for age in pressure.ages_in_service) > self._room(recent)

    def is_borne_out(self, recent: RecentAnswers, seconds: float) -> bool:
        """Let `seconds` pass, and return whether the recent answers still support the guess."""
        self.age += seconds
        is_quick = recent.answer_time <= HIDDEN_SLOWEST_ANSWER * self.patience
        are_as_many = recent.answers_in(1) >= HIDDEN_FEWEST_ANSWERS * self.answers_a_second
        is_draining = self.age < HIDDEN_DRAINING * (self.patience + MEMORY_SECONDS)
        is_answering = self._room(recent) >= SHORTEST_STANDING_QUEUE
        return is_answering and are_as_many and (is_quick or is_draining)

    def _room(self, recent: RecentAnswers) -> float:
        return recent.answers_in(HIDDEN_TARGET_TIME * self.patience)


class Shedder:
    """Decides whether new requests should be refused, which they should while `on` is true.

    An episode of overload begins when visitors leave a standing queue. Within one:

        on = queue > max(answers a second * target wait, cores)
        target wait = min(LONGEST_TARGET_WAIT, TARGET_SHARE_OF_PATIENCE * patience)

    A `HiddenQueue` can turn it on as well. The patience is the median wait of those who left. Where
    their leaving cannot be seen, `deadline` gives it in seconds.
    """

    def __init__(self, cores: float, deadline: float | None = None) -> None:
        self._cores, self._deadline = cores, deadline
        self._patience = deadline or math.inf
        self._recent, self._watched_seconds = RecentAnswers(), 0.0
        # A queue that is there at the first look may have stood for any time.
        self.standing_seconds, self._longest_queue = math.inf, 0
        self._most_who_stayed = 0
        self._since_visitors_left = self._since_shedding = math.inf
        self._hidden: HiddenQueue | None = None
        self.on = False

    @property
    def in_episode(self) -> bool:
        return self._since_shedding < CALM_SECONDS and self._since_visitors_left < LONGEST_EPISODE

    @property
    def target_wait(self) -> float:
        return min(LONGEST_TARGET_WAIT, TARGET_SHARE_OF_PATIENCE * self._patience)

    @property
    def bound(self) -> float:
        """The longest queue at which requests are still admitted, and at least one per core."""
        return max(self._recent.answers_in(self.target_wait), self._cores)

    def look(self, pressure: Pressure, seconds: float) -> None:
        """Update `on` from the server's present state, `seconds` after the last look."""
        if pressure.queue or self._hidden:  # otherwise the rate is only the demand
            self._recent.add(pressure, seconds)
        self._watched_seconds += seconds
        self._time_the_queue(pressure.queue, seconds)
        self._since_visitors_left += seconds
        self._since_shedding += seconds
        if not self.in_episode:
            self._patience, self._hidden = self._deadline or math.inf, None
        if patience := self._exhausted_patience(pressure):
            self._patience = patience
            self._since_visitors_left = self._since_shedding = 0.0
        is_late = self._recent.answer_time > HIDDEN_SLOWEST_ANSWER * self._patience
        if self.in_episode and pressure.is_full and is_late:
            self._hidden = HiddenQueue(self._patience, self._recent.answers_in(1))
        if self._hidden and not self._hidden.is_borne_out(self._recent, seconds):
            self._hidden = None

        has_surplus = pressure.queue > self.bound
        if self._hidden:
            has_surplus |= self._hidden.has_surplus(pressure, self._recent)
        self.on = self.in_episode and has_surplus
        if self.on:
            self._since_shedding = 0.0

    def _time_the_queue(self, queue: int, seconds: float) -> None:
        if queue > self.bound and queue >= SHORTEST_STANDING_QUEUE:
            self.standing_seconds += seconds
            self._longest_queue = max(self._longest_queue, queue)
        else:
            self.standing_seconds, self._longest_queue, self._most_who_stayed = 0.0, 0, 0

    def _exhausted_patience(self, pressure: Pressure) -> float | None:
        """Return the visitors' patience in seconds if the queue is outlasting it, or else None."""
        # One who asked before the queue formed, as a long poll did, is not its victim.
        victims = [each for each in pressure.abandoned if each.age <= self.standing_seconds]
        if victims:
            patience = sorted(each.patience for each in victims)[len(victims) // 2]
            stayed = sum(patience <= wait <= self.standing_seconds for wait in pressure.silences)
            self._most_who_stayed = max(self._most_who_stayed, stayed)
            # An idle connection is silent too, but is in no queue.
            waited = min(len(victims) + self._most_who_stayed, self._longest_queue)
            if len(victims) >= max(LEFT_SHARE * waited, FEWEST_LOST):
                return min(patience, self._deadline or math.inf)
        if not self._deadline or min(self.standing_seconds, self._watched_seconds) < self._deadline:
            return None
        cleared_in_time = self._recent.answers_in(self._deadline, with_untimed=True)
        return self._deadline if pressure.queue > cleared_in_time else None
