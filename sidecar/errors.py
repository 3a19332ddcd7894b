"""The two ways in which the sidecar says no."""


class Problem(Exception):
    """Something that the operator has to put right. The message names the remedy."""


class Hold(Exception):
    """A change is not safe now, and may be later. The sidecar logs why, and carries on."""
