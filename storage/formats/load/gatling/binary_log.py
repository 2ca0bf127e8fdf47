"""Reads Gatling's binary simulation.log, written since 3.13.

The format has no record lengths and no checksum, so every field is validated.
"""

import re
import struct

from storage.errors import UnusableError
from storage.formats.common.byte_stream import ByteStream
from storage.formats.common.limits import Limits
from storage.formats.load.found import FoundLoad
from storage.formats.load.gatling.run import PATH_SEPARATOR, Simulation
from storage.formats.load.names import MAX_SCANNED_CHARS
from storage.model.runs import Notice

_START = re.compile(rb"\0\0\0\0[\x03-\x28]\d{1,3}\.\d")
_NEWEST = (3, 15)
_LONGEST_TEXT = 1 << 20
_LONGEST_RECORD = 8 << 20
_MOST_GROUPS = 100
_MOST_ENTRIES = 100_000
_INT, _LONG = struct.Struct(">i"), struct.Struct(">q")
_BYTE = struct.Struct(">B")
_REQUEST, _USER, _GROUP = struct.Struct(">iiB"), struct.Struct(">iBi"), struct.Struct(">iiiB")


class _DamagedError(Exception):
    """A record is invalid. The message says what is wrong with it."""


def recognises(start: bytes) -> bool:
    return bool(_START.match(start))


def read(stream: ByteStream) -> list[FoundLoad]:
    log = _Log(stream.limits)
    offset, rest = 0, b""
    for chunk in stream.chunks():
        log.data, log.at = rest + chunk, 0
        whole = 0
        try:
            while whole < len(log.data):
                log.record()
                whole = log.at
        except struct.error:
            # The record continues in the next chunk, if there is one.
            if len(log.data) - whole > _LONGEST_RECORD:
                raise _damaged(offset + whole, "a record that does not end") from None
        except _DamagedError as error:
            raise _damaged(offset + whole, str(error)) from None
        offset, rest = offset + whole, log.data[whole:]
    stream.cut_off |= bool(rest)
    return [log.simulation.run()]


def _damaged(offset: int, cause: str) -> UnusableError:
    return UnusableError(
        "unreadable",
        f"The Gatling log has {cause} at byte {offset:,}, so it is damaged or from a Gatling newer than "
        f"{_NEWEST[0]}.{_NEWEST[1]}. Copy it again as a binary file.",
    )


class _Log:
    """The record parser.

    Reading past the end of `data` raises struct.error before the record takes effect.
    """

    def __init__(self, limits: Limits) -> None:
        self.simulation = Simulation(limits)
        self.data, self.at = b"", 0
        self._began: int | None = None
        self._scenarios = 0
        self._texts: dict[int, str] = {}

    def record(self) -> None:
        kind = self.data[self.at]
        self.at += 1
        began = self._began
        if began is None:
            self._run()
        elif kind == 1:
            path = self._groups() + self._cached()
            start, end, ok = self._fields(_REQUEST)
            message = self._cached()
            if ok > 1 or start < 0:
                raise _DamagedError("an impossible request")
            self.simulation.request(path, began + start, began + end, None if ok else message)
        elif kind == 2:
            scenario, starts, time = self._fields(_USER)
            if starts > 1 or not 0 <= scenario < self._scenarios:
                raise _DamagedError("an impossible user")
            self.simulation.user(began + time, starts=bool(starts))
        elif kind == 3:
            self._groups()
            if self._fields(_GROUP)[3] > 1:
                raise _DamagedError("an impossible group")
        elif kind == 4:
            self.simulation.error(self._cached(), began + self._fields(_INT)[0])
        else:
            raise _DamagedError(f"a record of the unknown type {kind}")

    def _run(self) -> None:
        version, name = self._text(), self._text()
        (began,) = self._fields(_LONG)
        if not 10**11 <= began < 10**14:
            raise _DamagedError("an impossible start time")
        self._text()
        scenarios = self._size(_MOST_ENTRIES)
        for _ in range(scenarios):
            self._text()
        for _ in range(self._size(_MOST_ENTRIES)):
            self._bytes(self._size(_LONGEST_TEXT))
        self._began, self._scenarios, self.simulation.name = began, scenarios, name
        release = tuple(map(int, re.findall(r"[0-9]{1,3}", version)[:2]))
        if release > _NEWEST:
            text = (
                f"Gatling {'.'.join(map(str, release))} is newer than the log format that runcompare knows. "
                "Check the totals against Gatling's own report."
            )
            self.simulation.notices.append(Notice("newer_format", text))

    def _fields(self, layout: struct.Struct) -> tuple[int, ...]:
        values = layout.unpack_from(self.data, self.at)
        self.at += layout.size
        return values

    def _size(self, most: int) -> int:
        (size,) = self._fields(_INT)
        if not 0 <= size <= most:
            raise _DamagedError(f"an impossible length ({size:,})")
        return size

    def _bytes(self, size: int) -> bytes:
        if self.at + size > len(self.data):
            raise struct.error
        self.at += size
        return self.data[self.at - size : self.at]

    def _text(self) -> str:
        """Read a string in the JVM's internal form, which is Latin-1 or UTF-16 and never UTF-8."""
        if not (content := self._bytes(self._size(_LONGEST_TEXT))):
            return ""
        (coder,) = self._fields(_BYTE)
        if coder > 1 or (coder and len(content) % 2):
            raise _DamagedError("text in no known encoding")
        text = content.decode("utf-16-le" if coder else "latin-1", "replace")
        return text[:MAX_SCANNED_CHARS].replace(PATH_SEPARATOR, " ")

    def _cached(self) -> str:
        (key,) = self._fields(_INT)
        if key > 0:
            self._texts[key] = self._text()
        elif -key not in self._texts:
            raise _DamagedError("a name that was never given")
        return self._texts[abs(key)]

    def _groups(self) -> str:
        depth = self._size(_MOST_GROUPS)
        return "".join(self._cached() + PATH_SEPARATOR for _ in range(depth)) if depth else ""
