"""The linear-quadratic problem with unknown dynamics, as the papers pose it.

The next signals are Ax + Bu + noise, and each period costs x'Qx + u'Ru. Here x is the signals less
their targets, and u is the knobs less their initial values. Θ = [A B] is unknown.

`feedback.py` converts between a spec and these terms, `riccati.py` solves a known model, and
`lazy.py` estimates the model and decides when to plan again. The other modules are policies.
"""
