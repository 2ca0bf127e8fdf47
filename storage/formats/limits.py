"""The limit on a file's size once it is unpacked."""

from typing import Protocol

from storage.errors import TooLargeError

MEGABYTE = 1024 * 1024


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
