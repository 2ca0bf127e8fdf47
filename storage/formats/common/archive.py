"""Reads the members of a zip file within the size limit."""

import copy
import struct
import zipfile
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import IO

import zstandard

from storage.errors import UnusableError
from storage.formats.common.limits import MEGABYTE, Limits, check_rows, too_large

_ZSTANDARD = 93
# zipfile decompresses its other methods, bzip2 and LZMA, with no bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTANDARD)
_DIRECTORY_ENTRY = b"PK\x01\x02"
_LOCAL_HEADER = struct.Struct("<26xHH")
_READ_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, zstandard.ZstdError, struct.error),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)


class Archive:
    def __init__(self, content: bytes, limits: Limits) -> None:
        check_rows(content.count(_DIRECTORY_ENTRY), limits)
        self._content = content
        try:
            self._zip = zipfile.ZipFile(BytesIO(content))
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise damaged_archive_error() from None
        # If a name occurs twice, the last member is the current one.
        self._members = {member.filename: member for member in self._zip.infolist()}
        # No member is read past the size that it declares.
        if sum(member.file_size for member in self._members.values()) > limits.bytes:
            raise too_large(limits.bytes)
        if any(member.compress_type not in _METHODS for member in self._members.values()):
            raise UnusableError(
                "unreadable", "The archive uses an unsupported compression method. Zip it again with deflate."
            )

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def read(self, name: str) -> bytes:
        return b"".join(self._parts(self._members[name]))

    def verify(self) -> None:
        """Check that no member is larger than it declares, before a library unpacks it without a limit."""
        for member in self._members.values():
            for _ in self._parts(member):
                pass

    def _parts(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        size = checksum = 0
        try:
            with self._open(member) as stream:
                while size <= member.file_size and (part := stream.read(MEGABYTE)):
                    size, checksum = size + len(part), zlib.crc32(part, checksum)
                    yield part
        except _READ_ERRORS:
            raise damaged_archive_error() from None
        if size > member.file_size or checksum != member.CRC:
            raise damaged_archive_error()

    def _open(self, member: zipfile.ZipInfo) -> IO[bytes]:
        if member.compress_type != _ZSTANDARD:
            # zipfile stops at the declared size, which would hide any extra data.
            longer = copy.copy(member)
            longer.file_size += 1
            return self._zip.open(longer)
        # Before Python 3.14, zipfile lists Zstandard members but cannot decompress them.
        start = member.header_offset + _LOCAL_HEADER.size
        start += sum(_LOCAL_HEADER.unpack_from(self._content, member.header_offset))
        packed = self._content[start : start + member.compress_size]
        return zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)


def damaged_archive_error() -> UnusableError:
    return UnusableError(
        "unreadable", "The archive is damaged, cut off or locked. Send it again once it is written in full."
    )
