"""The stored form of items: batches of compressed JSON Lines."""

from collections.abc import Iterable, Iterator

import msgspec
import zstandard

from storage.model.runs import Item

_BATCH_ITEMS = 1000
_BATCH_BYTES = 2_000_000
_encode = msgspec.json.Encoder().encode
_decoder = msgspec.json.Decoder(Item)
decode_item = _decoder.decode


def pack_items(items: Iterable[Item]) -> Iterator[bytes]:
    """Yield compressed JSON Lines, in batches small enough for one short transaction each."""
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
    # The result is copied because the compressor's buffer keeps as much memory as its input took.
    return bytes(memoryview(zstandard.compress(b"\n".join(lines), 1)))


def batch_items(batch: bytes) -> list[Item]:
    return _decoder.decode_lines(zstandard.decompress(batch))


def item_lines(batch: bytes) -> list[str]:
    return zstandard.decompress(batch).decode().split("\n")
