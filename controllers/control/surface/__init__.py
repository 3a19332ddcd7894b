"""`knob-thompson`: a kernel model of each signal over the knobs and the load."""
