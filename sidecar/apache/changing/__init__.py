"""Decides which settings are allowed, and puts them in force by a graceful reload.

`goals` and `ranges` make the spec for the service, and `rules` limits the advice that comes back.
`actuator` makes the change: it drains idle connections, frees worker `slots`, writes the
`tuned_file` with a fitting `pool_size`, and has `reload` check the `log_files`, signal Apache and
verify the result. Of `sensing` it needs only a period's readings. It never imports `reflexes`.
"""
