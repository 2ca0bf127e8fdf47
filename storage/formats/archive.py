"""The members of a zip file, unpacked within a limit."""

import struct
import zipfile
import zlib
from io import BytesIO

from storage.errors import UnusableError
from storage.formats.limits import read_within, too_large

_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")


class Archive:
    def __init__(self, content: bytes, max_bytes: int) -> None:
        self._content = content
        try:
            self._zip = zipfile.ZipFile(BytesIO(content))
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise damaged() from None
        # Where a name occurs twice, the last is the current one.
        self._members = {member.filename: member for member in self._zip.infolist()}
        # No member is read past the size that it declares.
        if sum(member.file_size for member in self._members.values()) > max_bytes:
            raise too_large(max_bytes)

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def read(self, name: str) -> bytes:
        member = self._members[name]
        try:
            if member.compress_type == _ZSTANDARD:
                return self._zstandard(member)
            with self._zip.open(member) as stream:
                return read_within(stream, member.file_size) or b""
        except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError, ValueError):
            raise damaged() from None

    def _zstandard(self, member: zipfile.ZipInfo) -> bytes:
        """Python's zipfile lists these members, and before 3.14 cannot unpack them."""
        import zstandard

        start = member.header_offset + _LOCAL_HEADER.size
        start += sum(_LOCAL_HEADER.unpack_from(self._content, member.header_offset))
        packed = self._content[start : start + member.compress_size]
        try:
            with zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True) as stream:
                content = read_within(stream, member.file_size)
        except zstandard.ZstdError:
            raise damaged() from None
        if content is None or zlib.crc32(content) != member.CRC:
            raise damaged()
        return content


def damaged() -> UnusableError:
    return UnusableError(
        "unreadable", "The archive is damaged, cut off or locked. Send it again once it is written in full."
    )
