"""What the default policies with knobs share: `tracking-*`, `knob-thompson` and `pool-ofu`.

Each has its own model of a server and its own way to choose. Around those, all of them

- believe a reading that is far out only once a second one agrees (`cleaning`),
- work in coordinates in which units do not matter (`scale`),
- tell noise from a change in the server (`change`),
- ask more of a move after moves that went back and forth (`price`), and
- wait longer after each attempt that failed (`rest`).

The numbers that these rules need are the fields of `tuning.Tuning`.
"""
