"""Each experiment is fixed settings, and a score against baselines over many seeds."""
