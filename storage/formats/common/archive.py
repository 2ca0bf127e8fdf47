"""Reads the members of a zip file within the size limit."""

import copy
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from io import SEEK_CUR
from typing import IO, BinaryIO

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
    """No member is read past the size that it declares, and none may declare more than the size limit."""

    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        file.seek(0)
        check_rows(
            sum(part.count(_DIRECTORY_ENTRY) for part in iter(partial(file.read, MEGABYTE), b"")), limits
        )
        self.file, self._limits = file, limits
        self._zstandard = zstandard.ZstdDecompressor()
        try:
            self._zip = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
            raise damaged_archive_error() from None
        # If a name occurs twice, the last member is the current one.
        self._members = {member.filename: member for member in self._zip.infolist()}
        if any(member.file_size > limits.bytes for member in self._members.values()):
            raise too_large(limits.bytes)
        if any(member.compress_type not in _METHODS for member in self._members.values()):
            raise UnusableError(
                "unreadable", "The archive uses an unsupported compression method. Zip it again with deflate."
            )

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def size_of(self, names: Iterable[str]) -> int:
        """Return how much these members unpack to. Check it before reading many."""
        return sum(self._members[name].file_size for name in names)

    def read(self, name: str) -> bytes:
        return b"".join(self.parts(name))

    def verify(self) -> None:
        """Check the sizes of all members, before a library unpacks them without a limit."""
        if self.size_of(self._members) > self._limits.bytes:
            raise too_large(self._limits.bytes)
        for name in self._members:
            for _ in self.parts(name):
                pass

    def parts(self, name: str) -> Iterator[bytes]:
        member = self._members[name]
        size = checksum = 0
        try:
            with self._open(member) as stream:
                while size <= member.file_size and (part := stream.read(min(member.file_size + 1, MEGABYTE))):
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
        self.file.seek(member.header_offset)
        self.file.seek(sum(_LOCAL_HEADER.unpack(self.file.read(_LOCAL_HEADER.size))), SEEK_CUR)
        packed = self.file.read(min(member.compress_size, self._limits.bytes))
        return self._zstandard.stream_reader(packed, read_across_frames=True)


def damaged_archive_error() -> UnusableError:
    return UnusableError(
        "unreadable", "The archive is damaged, cut off or locked. Send it again once it is written in full."
    )
