"""The linear-quadratic problem with unknown dynamics, as the papers pose it."""
