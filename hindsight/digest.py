"""Decisions as columns of numbers, which are a hundred times quicker to read than their JSON."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from controllers.arrays import Array, Mask
from controllers.shapes import Json

SEPARATOR = "\t"  # no name may hold one
# Free text is read from the log itself, for the few decisions that are shown.
FREE_TEXT = {"answer\tid", "answer\treason", "request\tsidecar\toutcome\twhy"}


@dataclass(frozen=True)
class Digest:
    """A row for each decision, and a column for each path in its JSON. NaN is null, or left out.

    It knows nothing of what the fields mean, so a stored one stays good when they are read anew. A
    name or a boolean is a column of its own, which is 1 where the field has that value. A list
    counts as its length.
    """

    paths: dict[str, int]  # the position of each column
    table: Array  # columns × rows

    @classmethod
    def of(cls, decisions: Sequence[Json]) -> Self:
        columns: defaultdict[str, list[float]] = defaultdict(lambda: [np.nan] * len(decisions))

        def enter(fields: Json, prefix: str, row: int) -> None:
            for name, value in fields.items():
                path = prefix + name
                if type(value) in (int, float):
                    columns[path][row] = value
                elif isinstance(value, dict):
                    enter(value, path + SEPARATOR, row)
                elif isinstance(value, list):
                    columns[path][row] = len(value)
                elif value is not None and path not in FREE_TEXT:
                    columns[_with_value(path, value)][row] = 1

        for row, decision in enumerate(decisions):
            enter(decision, "", row)
        table = np.array(list(columns.values()), dtype=float).reshape(len(columns), len(decisions))
        return cls(_numbered(columns), table)

    @classmethod
    def joined(cls, parts: Sequence["Digest"]) -> Self:
        paths = _numbered({path: None for part in parts for path in part.paths})
        table, start = np.full((len(paths), sum(map(len, parts))), np.nan), 0
        for part in parts:
            table[[paths[path] for path in part.paths], start : start + len(part)] = part.table
            start += len(part)
        return cls(paths, table)

    @classmethod
    def unpacked(cls, paths: str, numbers: bytes) -> Self:
        listed = json.loads(paths)
        flat = np.frombuffer(zlib.decompress(numbers), dtype="<f8")
        return cls(_numbered(listed), flat.reshape(len(listed), -1 if listed else 0))

    def packed(self) -> tuple[str, bytes]:
        return json.dumps(list(self.paths)), zlib.compress(self.table.astype("<f8").tobytes(), 1)

    def __len__(self) -> int:
        return self.table.shape[1]

    def only(self, rows: Mask) -> "Digest":
        return self if rows.all() else Digest(self.paths, self.table[:, rows])

    def numbers(self, *path: str) -> Array:
        column = self.paths.get(SEPARATOR.join(path))
        return np.full(len(self), np.nan) if column is None else self.table[column]

    def has(self, value: Any, *path: str) -> Mask:
        """Where the field at this path has this value."""
        if type(value) in (int, float):
            return self.numbers(*path) == value
        return self.numbers(_with_value(SEPARATOR.join(path), value)) == 1


def _with_value(path: str, value: str | bool) -> str:
    return f"{path}{SEPARATOR}={value!r}"


def _numbered(paths: Iterable[str]) -> dict[str, int]:
    return {path: position for position, path in enumerate(paths)}
