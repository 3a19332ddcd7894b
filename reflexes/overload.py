"""When a server counts as failing its visitors."""

# Some visitors always leave, so it takes this share of all requests, and at least so many.
LOST_SHARE, FEWEST_LOST = 0.05, 3
# Where nothing waits it takes this share, as a long poll that is closed looks like a visitor lost.
LOST_SHARE_WITH_NO_QUEUE = 0.25


def are_too_many(lost: float, requests: float, share: float = LOST_SHARE) -> bool:
    """Return whether lost >= max(share * requests, FEWEST_LOST)."""
    return lost >= max(share * requests, FEWEST_LOST)


def is_losing_visitors(answers: float, left: float, shed: float, queue: float) -> bool:
    """Return whether too many left or were shed, given a period's counts and mean queue."""
    share = LOST_SHARE if shed or queue >= 1 else LOST_SHARE_WITH_NO_QUEUE
    return are_too_many(left + shed, answers + left + shed, share)
