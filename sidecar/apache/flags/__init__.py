"""Switches that Apache heeds at once, with no reload: keep-alive off, and shedding on.

A flag is a file (`files`) in a `folder` that the workers can look into. `flag_directives` is the
config that makes Apache test for those files, and `probe` asks Apache whether it sees them, at one
of the sidecar's own `paths`. The reflexes raise flags, and so does a change, to drain connections.
"""
