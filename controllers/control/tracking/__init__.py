"""`tracking-ofu` and `tracking-psrl`: hold signals at targets, under ceilings and over floors.

In each period a Kalman `filter` for each signal learns from the reading, and `standing` says how
far each will be from its goal. Usually that is all. If a miss is more than noise, `moves` looks
for the setting at which the `forecast` costs least by the `objective`. The `supervisor` watches
whether all that gets anywhere, and `policies` joins the parts.
"""
