"""When a server counts as failing its visitors."""

# Some visitors always leave, so it takes this share of all requests, and at least so many.
LOST_SHARE, FEWEST_LOST = 0.05, 3


def are_too_many(lost: float, requests: float) -> bool:
    return lost >= max(LOST_SHARE * requests, FEWEST_LOST)
