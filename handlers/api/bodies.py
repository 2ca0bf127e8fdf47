"""Streams a request's files to disk, within the size limit."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import BodyPartReader, ClientPayloadError, web
from aiohttp.http import HttpProcessingError

from storage.errors import UserError
from storage.formats.common.limits import MEGABYTE, ExhaustedError, too_large
from storage.formats.common.result_file import ResultFile
from storage.formats.find import group_companions
from storage.text import one_line, shorten

_MAX_FILES = 100


@asynccontextmanager
async def receive_files(request: web.Request, max_bytes: int) -> AsyncIterator[list[ResultFile]]:
    """Save the body as one file, or a multipart body as files with their companions. Delete them on exit."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(TemporaryDirectory(prefix="runcompare-"))
            if request.content_type == "multipart/form-data":
                files = await asyncio.to_thread(
                    group_companions, await _save_parts(request, Path(folder), max_bytes)
                )
            elif (request.content_length or 0) > max_bytes:
                raise too_large(max_bytes)
            else:
                path = await _save_stream(request.content.read, Path(folder, "body"), max_bytes)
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


async def _save_parts(request: web.Request, folder: Path, max_bytes: int) -> list[ResultFile]:
    files: list[ResultFile] = []
    numbers = itertools.count()
    async for part in await request.multipart():
        if not isinstance(part, BodyPartReader) or not part.filename:
            name = shorten(getattr(part, "name", None) or "", 40)
            raise UserError("bad_body", f"The part “{name}” is not a file. Labels belong in the query.")
        if (number := next(numbers)) == _MAX_FILES:
            raise UserError(
                "bad_body", f"A request holds at most {_MAX_FILES} files. Send the rest in another."
            )
        path = await _save_stream(part.read_chunk, folder / str(number), max_bytes)
        file = ResultFile(
            path, one_line(part.filename), one_line((part.name or "").partition("#")[2]) or None
        )
        if part.name in ("with", "cpu") and files:
            files[-1] = replace(files[-1], companions=(*files[-1].companions, file))
        else:
            files.append(file)
    if not files:
        raise UserError("bad_body", "The multipart body holds no file. Attach a result file.")
    return files


async def _save_stream(read: Callable[[int], Awaitable[bytes]], path: Path, max_bytes: int) -> Path:
    size = 0
    with path.open("wb") as file:
        while data := await read(MEGABYTE):
            size += len(data)
            if size > max_bytes:
                raise too_large(max_bytes)
            await asyncio.to_thread(file.write, data)
    return path
