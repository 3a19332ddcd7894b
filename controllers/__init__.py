"""The learning: pure numpy and scipy, with no I/O, clock or global random state."""
