"""A controller with a floor, and with a knob of each sort of choices."""

from tests.seeds import SEED

SPITEFUL = '<b>"a", b=\\</b>'
CHOICE_SPEC = {
    "kind": "control",
    "seed": SEED,
    "signals": {"hits": {"floor": 0.8}, "memory": {"ceiling": 0.6}},
    "knobs": {
        "cache": {"choices": ["lru", "none", "1", "true", SPITEFUL], "initial": "lru"},
        "gzip": {"choices": [False, True], "initial": False},
        "buffer": {"choices": [0, 1, 1048576, 1048577], "initial": 1},
    },
}


def choice_reading(hits=0.9, memory=0.5, **knobs):
    return {"signals": {"hits": hits, "memory": memory}, "knobs": knobs}
