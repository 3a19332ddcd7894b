"""The units that Grafana writes after numbers, with "Formatted data" on."""

from pandas import Series

MULTIPLES = {"": 1, "%": 0.01, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12}
SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "mins": 60, "hour": 3600}
SECONDS |= {"hours": 3600, "day": 86_400, "days": 86_400}
PREFIXES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
PREFIXES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
COUNTS = ("", "req/s", "req/m", "ops/s", "ops/m", "c/s", "c/m", "rps", "reqps", "ops")

# Each unit's sort and size. Counts and rates have one size, of which the others are multiples.
UNITS: dict[str, tuple[str, float]] = {
    **{f"{m} {rate}".strip(): (rate, n) for rate in COUNTS for m, n in MULTIPLES.items()},
    **{unit: ("s", size) for unit, size in SECONDS.items()},
    **{p + unit: (unit, n) for unit in ("B", "B/s", "b", "b/s") for p, n in PREFIXES.items()},
}


def in_commonest(units: Series) -> tuple[Series, str]:
    """Return the factors that bring a column to one unit, or NaN where none can, and that unit.

    Grafana picks a unit for each cell, and does not say which the data had.
    """
    commonest = next(iter(units.mode()), "")
    sort = UNITS[commonest][0]
    unit = sort if sort in COUNTS else commonest
    factors = {name: size / UNITS[unit][1] for name, (of, size) in UNITS.items() if of == sort}
    return units.map(factors).astype(float), unit
