"""What the default policies with knobs share: `tracking-*`, `knob-thompson` and `pool-ofu`.

Each has its own model of a server and its own way to choose. Around those, all of them

- believe a reading that is far out only once a second one agrees (`cleaning`),
- tell noise from a change in the server (`change`),
- ask more of a move after moves that went back and forth (`price`), and
- wait longer after each attempt that failed (`rest`).

The control policies also share coordinates in which units do not matter (`scale`). A pool's
readings are counts of requests, and need none.

The numbers that these rules need are the fields of `tuning.Tuning`.
"""
