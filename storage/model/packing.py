"""Serialises columns in a versioned, compressed format. It never uses pickle."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import zstandard


class _Array(msgspec.Struct, array_like=True):
    dtype: str
    shape: list[int]
    data: bytes


class _Pack(msgspec.Struct):
    version: int
    arrays: dict[str, _Array]
    names: dict[str, list[str]]


def pack(version: int, columns: Mapping[str, Any]) -> bytes:
    """Serialise named columns, each a NumPy array or a list of strings."""
    arrays = {
        name: _Array(column.dtype.str, list(column.shape), column.tobytes())
        for name, column in columns.items()
        if isinstance(column, np.ndarray)
    }
    names = {name: column for name, column in columns.items() if name not in arrays}
    return zstandard.compress(msgspec.msgpack.encode(_Pack(version, arrays, names)))


def unpack(version: int, data: bytes) -> dict[str, Any]:
    packed = msgspec.msgpack.decode(zstandard.decompress(data), type=_Pack)
    if packed.version != version:
        raise ValueError(f"stored columns have version {packed.version}; this release reads {version}")
    arrays = {name: np.frombuffer(a.data, a.dtype).reshape(a.shape) for name, a in packed.arrays.items()}
    return {**arrays, **packed.names}
