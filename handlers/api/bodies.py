"""Streams a request's files to disk, within the size limit."""

import asyncio
import errno
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from aiohttp import BodyPartReader, ClientPayloadError, web
from aiohttp.http import HttpProcessingError

from storage.errors import UserError
from storage.formats.common.limits import MEGABYTE, ExhaustedError, too_large
from storage.formats.common.result_file import ResultFile
from storage.formats.find import files_at, group_companions, with_cpu
from storage.scratch import scratch_folder
from storage.text import one_line, shorten

_MAX_FILES = 100
_EXTRAS = ("with", "cpu", "beside")


class _Part(NamedTuple):
    field: str
    file: ResultFile


@asynccontextmanager
async def receive_files(request: web.Request, max_bytes: int) -> AsyncIterator[list[ResultFile]]:
    """Save the body as one file, or a multipart body as files with their companions. Delete them on exit."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(scratch_folder())
            if request.content_type == "multipart/form-data":
                files = await asyncio.to_thread(_result_files, await _save_parts(request, folder, max_bytes))
            elif (request.content_length or 0) > max_bytes:
                raise too_large(max_bytes)
            else:
                path = await _save_stream(request.content.read, folder / "body", max_bytes)
                files = [ResultFile(path, one_line(request.query.get("filename", "")) or None)]
        except (
            web.RequestPayloadError,
            ClientPayloadError,
            HttpProcessingError,
            ConnectionError,
            ValueError,
        ):
            raise UserError("bad_body", "The request's body is broken or cut off. Send it again.") from None
        except OSError as error:
            raise ExhaustedError(
                "disk_full",
                f"The service could not write the upload to its temporary folder ({error.strerror}). "
                "Nothing was stored. Free some disk space there, and send it again.",
            ) from None
        yield files


async def _save_parts(request: web.Request, folder: Path, max_bytes: int) -> list[list[_Part]]:
    """Save the parts, and return them in groups: a file or a folder, and the extras that follow it."""
    groups: list[list[_Part]] = []
    async for part in await request.multipart():
        if not isinstance(part, BodyPartReader) or not part.filename:
            name = shorten(getattr(part, "name", None) or "", 40)
            raise UserError("bad_body", f"The part “{name}” is not a file. Labels belong in the query.")
        if (number := sum(map(len, groups))) == _MAX_FILES:
            raise UserError(
                "bad_body", f"A request holds at most {_MAX_FILES} files. Send the rest in another."
            )
        path = await _save_stream(part.read_chunk, folder / str(number), max_bytes)
        field, _, pick = (part.name or "").partition("#")
        if not (part.name in _EXTRAS and groups):
            groups.append([])
        groups[-1].append(_Part(field, ResultFile(path, one_line(part.filename), one_line(pick) or None)))
    if not groups:
        raise UserError("bad_body", "The multipart body holds no file. Attach a result file.")
    return groups


def _result_files(groups: list[list[_Part]]) -> list[ResultFile]:
    return group_companions([file for group in groups for file in _files_of(*group)])


def _files_of(first: _Part, *extras: _Part) -> list[ResultFile]:
    attached, cpus, beside = ([one.file for one in extras if one.field == field] for field in _EXTRAS)
    is_folder = first.field == "folder"
    if not is_folder and not beside:
        return [replace(first.file, companions=tuple(one.file for one in extras))]
    files = _found_among(first.file, beside, is_folder=is_folder)
    for cpu in cpus[-1:]:
        files = with_cpu(files, cpu.path, cpu.name)
    return [replace(file, companions=(*file.companions, *attached)) for file in files]


def _found_among(first: ResultFile, beside: list[ResultFile], *, is_folder: bool) -> list[ResultFile]:
    """Lay the files out as they lay at the sender's, and find the runs as the command line would there."""
    name = first.folder[:-1]
    folder = first.path.with_suffix(".folder") / _plain_name(name or "files")
    try:
        folder.mkdir(parents=True)
        paths = [file.path.rename(folder / _plain_name(file.base_name)) for file in (first, *beside)]
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        raise UserError("bad_body", f"A name in “{shorten(name, 60)}” is too long for a file's.") from None
    if len(set(paths)) < len(paths):
        raise UserError("bad_body", f"Two files of the folder “{shorten(name, 60)}” have the same name.")
    if is_folder:
        return files_at(folder, first.pick, shorten(name, 120))
    return [replace(file, name=first.name) for file in files_at(paths[0], first.pick, name)]


def _plain_name(name: str) -> str:
    """Return a name that stays within the folder that it is joined to."""
    return re.sub(r"[/\\]|^\.{0,2}$" if os.name == "posix" else r'[/\\:*?"<>|]|^[. ]*$', "_", name)


async def _save_stream(read: Callable[[int], Awaitable[bytes]], path: Path, max_bytes: int) -> Path:
    size = 0
    with path.open("wb") as file:
        while data := await read(MEGABYTE):
            size += len(data)
            if size > max_bytes:
                raise too_large(max_bytes)
            await asyncio.to_thread(file.write, data)
    return path
