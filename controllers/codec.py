"""Stores a dataclass of arrays and scalars as JSON, bit for bit."""

import base64
import dataclasses
from typing import Any

import numpy as np


def encode(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.tobytes()).decode()
        return {"dtype": value.dtype.str, "shape": value.shape, "data": data}
    if fields := getattr(value, "__dataclass_fields__", None):
        return {name: encode(getattr(value, name)) for name in fields}
    if isinstance(value, list):
        return [encode(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def decode(stored: Any, like: Any) -> Any:
    """Rebuild what `encode` stored. The types come from `like`, never from the stored data."""
    if dataclasses.is_dataclass(like) and not isinstance(like, type):
        # A field that an earlier release did not store must have a default.
        names = [f.name for f in dataclasses.fields(like) if f.name in stored]
        return type(like)(**{name: decode(stored[name], getattr(like, name)) for name in names})
    if isinstance(like, list):
        return [decode(*pair) for pair in zip(stored, like, strict=True)]
    if isinstance(like, np.ndarray):
        flat = np.frombuffer(base64.b64decode(stored["data"]), dtype=stored["dtype"])
        return flat.reshape(stored["shape"]).astype(like.dtype)
    return stored
