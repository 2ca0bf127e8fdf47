"""How much is read. Past a limit a file is refused, quickly and in bounded memory."""

from typing import NamedTuple, Protocol

from storage.errors import TooLargeError

MEGABYTE = 1024 * 1024


class Limits(NamedTuple):
    bytes: int = 1024 * MEGABYTE
    """Of a file and its companions, unpacked."""
    items: int = 1_000_000
    requests: int = 20_000_000
    depth: int = 200
    name: int = 300


class _Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


def too_large(max_bytes: int) -> TooLargeError:
    return TooLargeError(
        "too_large",
        f"The file is over the limit of {max_bytes / MEGABYTE:,g} MB, unpacked. "
        "Raise RUNCOMPARE_MAX_FILE_MB, or send the items in chunks.",
    )


def read_within(stream: _Stream, max_bytes: int) -> bytes | None:
    """None, as soon as the stream proves longer."""
    parts: list[bytes] = []
    size = 0
    while part := stream.read(MEGABYTE):
        size += len(part)
        if size > max_bytes:
            return None
        parts.append(part)
    return b"".join(parts)
