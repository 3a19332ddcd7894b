"""`knob-thompson`: finds the setting at which a signal is lowest or highest, by small trials.

The `model` keeps `records` of what each setting gave, and fits a Gaussian `process` to them, over
the `space` of settings. A `comparison` finds the best setting that is known and one that is worth
a trial. The `policy` travels between those, rests, and takes `flight` from a broken limit.
"""
