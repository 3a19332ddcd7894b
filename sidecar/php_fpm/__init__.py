"""The sidecar for PHP-FPM. It tunes each pool's pm.max_children, and sheds in an overload.

`host` follows every running `server`. `monitor` observes their pools, and sheds through a
`short_queue`. `sensor` reports each period. `actuator` keeps limits within the `memory`, and
changes them by a `reload`, after a `drain`. The `ledger` records what `crash_cleanup` must undo.
"""
