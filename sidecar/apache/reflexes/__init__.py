"""Runs the guard and shedding on Apache. Their rules are in the top-level `reflexes` package.

`runner` gives each observation to the rules and raises their flags. `busy_page` is what a shed
request gets, `tally` adds up what both reflexes did, and `reflex_findings` is what --check says
about them. This package builds on `sensing` and `flags`, and never imports `changing`.
"""
