"""Stores a dataclass of arrays, scalars and more dataclasses as JSON, bit for bit."""

import base64
import dataclasses
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Row = TypeVar("Row")


class Columns(list[Row]):
    """A list of like dataclasses that is stored as one array for each field, at a fixed size."""


def encode(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.tobytes()).decode()
        return {"dtype": value.dtype.str, "shape": value.shape, "data": data}
    if fields := getattr(value, "__dataclass_fields__", None):
        return {name: encode(getattr(value, name)) for name in fields}
    if isinstance(value, Columns):
        return _encode_columns(value)
    if isinstance(value, list):
        return [encode(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def decode(stored: Any, like: Any) -> Any:
    """Rebuild what `encode` stored. The types come from `like`, never from the stored data.

    A field that was not stored keeps its value in `like`, so a state may gain any field.
    """
    if dataclasses.is_dataclass(like) and not isinstance(like, type):
        names = [field.name for field in dataclasses.fields(like) if field.name in stored]
        return dataclasses.replace(like, **{n: decode(stored[n], getattr(like, n)) for n in names})
    if isinstance(like, Columns):
        return Columns(_decode_columns(stored, like))
    if isinstance(like, list):
        return [decode(*pair) for pair in zip(stored, like, strict=True)]
    if isinstance(like, np.ndarray):
        return array_of(stored).astype(like.dtype)
    return stored


def array_of(stored: Any) -> NDArray[Any]:
    flat = np.frombuffer(base64.b64decode(stored["data"]), dtype=stored["dtype"])
    return flat.reshape(stored["shape"]).copy()


def _encode_columns(items: list[Any]) -> Any:
    if fields := getattr(items[0], "__dataclass_fields__", None):
        return {name: _encode_columns([getattr(item, name) for item in items]) for name in fields}
    return encode(np.array(items))


def _decode_columns(stored: Any, like: list[Any]) -> list[Any]:
    if not dataclasses.is_dataclass(like[0]):
        column = array_of(stored)
        if len(column) != len(like):
            raise ValueError(f"{len(column)} entries were stored in place of {len(like)}")
        return list(column) if column.ndim > 1 else column.tolist()
    names = [field.name for field in dataclasses.fields(like[0]) if field.name in stored]
    columns = {n: _decode_columns(stored[n], [getattr(item, n) for item in like]) for n in names}
    return [
        dataclasses.replace(item, **{name: column[row] for name, column in columns.items()})
        for row, item in enumerate(like)
    ]
