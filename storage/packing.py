"""The stored forms of bulk data: versioned and compressed, never pickles."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
import zstandard

from storage.runs import Item

_BATCH_ITEMS = 1000
_BATCH_BYTES = 2_000_000
_encode = msgspec.json.Encoder().encode
_decoder = msgspec.json.Decoder(Item)
decode_item = _decoder.decode


class _Array(msgspec.Struct, array_like=True):
    dtype: str
    shape: list[int]
    data: bytes


class _Pack(msgspec.Struct):
    version: int
    arrays: dict[str, _Array]
    names: dict[str, list[str]]


def pack(version: int, columns: Mapping[str, Any]) -> bytes:
    """Columns, each a NumPy array or a list of text."""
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


def pack_items(items: Iterable[Item]) -> Iterator[bytes]:
    """Compressed JSON Lines, in batches that each fit one short transaction."""
    lines: list[bytes] = []
    size = 0
    for item in items:
        lines.append(_encode(item))
        size += len(lines[-1])
        if len(lines) >= _BATCH_ITEMS or size >= _BATCH_BYTES:
            yield _batch(lines)
            lines, size = [], 0
    if lines:
        yield _batch(lines)


def _batch(lines: list[bytes]) -> bytes:
    # A copy, because the compressor's result holds on to as much memory as its input took.
    return bytes(memoryview(zstandard.compress(b"\n".join(lines), 1)))


def batch_items(batch: bytes) -> list[Item]:
    return _decoder.decode_lines(zstandard.decompress(batch))


def item_lines(batch: bytes) -> list[str]:
    return zstandard.decompress(batch).decode().split("\n")
