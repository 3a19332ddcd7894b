"""Judges a server by what its visitors got, whatever its signals say."""

from controllers.control.spec import Visitors
from controllers.shapes import Json
from reflexes.overload import FEWEST_LOST, LOST_SHARE, is_losing_visitors

# The oldest of a queue gives up at the deadline, so its wait is only ever seen to come near that.
NEAR_THE_DEADLINE = 0.9


def per_second(visitors: Visitors) -> Json:
    answers, seconds = visitors.answers, visitors.seconds
    return {
        "answers_per_second": None if answers is None else answers / seconds,
        "answer_seconds": visitors.answer_seconds,
        "queue": visitors.queue,
        "left_per_second": visitors.left / seconds,
        "shed_per_second": visitors.shed / seconds,
    }


def how_they_are_failed(visitors: Visitors) -> str | None:
    answers, left, shed = visitors.answers, visitors.left, visitors.shed
    if is_losing_visitors(answers or 0, left, shed, visitors.queue):
        counts = [f"{left:g} visitors left"] * (left > 0) + [f"{shed:g} were shed"] * (shed > 0)
        answered = "" if answers is None else f", and {answers:g} were answered"
        return f"in {visitors.seconds:.3g} s, {', '.join(counts)}{answered}"
    # Static files may outnumber the pages by far.
    if (share := visitors.shedding_seconds / visitors.seconds) >= LOST_SHARE:
        return f"pages were shed for {min(share, 1):.0%} of the time"
    # Nobody is seen to leave behind a load balancer, or a queue too full to join.
    cleared_in_time = (answers or 0) / visitors.seconds * visitors.deadline
    if visitors.queue >= max(cleared_in_time, FEWEST_LOST):
        return (
            f"{visitors.queue:.0f} requests queue, more than it answers in {visitors.deadline:g} s"
        )
    # One who leaves just before their turn is gone too soon to be counted.
    wait = visitors.longest_wait
    if visitors.queue >= FEWEST_LOST and wait >= NEAR_THE_DEADLINE * visitors.deadline:
        return f"{visitors.queue:.0f} requests queue, some for {wait:.3g} s"
    return None
