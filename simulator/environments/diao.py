"""The linear model of Apache in Diao, Gandhi, Hellerstein, Parekh and Tilbury (2002), as given in
Åström and Murray's Feedback Systems. It is in deviations from an operating point."""

import numpy as np

SIGNALS = ("cpu", "memory")
KNOBS = ("keep_alive", "max_clients")
OPERATING_SIGNALS = np.array([0.58, 0.55])
OPERATING_KNOBS = np.array([11.0, 600.0])

A = np.array([[0.54, -0.11], [-0.026, 0.63]])
B = 1e-4 * np.array([[-85, 4.4], [-2.5, 2.8]])
Q = np.diag([5.0, 1.0])
R = np.diag([1 / 50**2, 1 / 1000**2])
