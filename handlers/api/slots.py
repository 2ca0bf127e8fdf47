"""Limits how many uploads are taken at once, and takes the slot back from one whose sender has stalled."""

import asyncio
import time

from aiohttp import web
from aiohttp.typedefs import Handler

from storage.errors import OverloadedError, UserError
from storage.text import count

# A sender that drips a byte now and then has stalled too.
_PROGRESS_BYTES = 16 * 1024
_YIELDS_AFTER = 0.1
"""After this share of the read timeout, a stalled upload gives way to one that finds no slot."""
_FINISH_WITHIN_S = 3


class StalledError(UserError):
    """The request's body stopped arriving."""

    def __init__(self) -> None:
        super().__init__("stalled", "The request's body stopped arriving. Nothing was stored; send it again.")


class StoppingError(UserError):
    """The service is shutting down."""

    def __init__(self) -> None:
        super().__init__("stopping", "The service is stopping. Send the request again.")


class _Upload:
    def __init__(self, request: web.Request, deadline: asyncio.Timeout) -> None:
        self._body, self._deadline = request.content, deadline
        self._received, self._moved_at = 0, time.monotonic()
        self.ended_by: UserError | None = None

    def quiet_for(self) -> float:
        """Return how long the body has not been arriving for."""
        if self._body.is_eof():
            return 0
        if self._body.total_bytes >= self._received + _PROGRESS_BYTES:
            self._received, self._moved_at = self._body.total_bytes, time.monotonic()
        return time.monotonic() - self._moved_at

    def end(self, error: UserError, after_s: float = 0) -> None:
        if not self.ended_by:
            self.ended_by = error
            self._deadline.reschedule(asyncio.get_running_loop().time() + after_s)


class UploadSlots:
    def __init__(self, limit: int, read_timeout_s: float) -> None:
        self._limit, self.read_timeout_s = limit, read_timeout_s
        self._uploads: set[_Upload] = set()

    @property
    def taken(self) -> int:
        return len(self._uploads)

    @property
    def exhausted(self) -> bool:
        return self.taken >= self._limit

    def limited(self, handler: Handler) -> Handler:
        """Make a handler need a slot. A request that finds none is refused before its body is read."""

        async def handle(request: web.Request) -> web.StreamResponse:
            self._make_room()
            upload = _Upload(request, deadline := asyncio.timeout(None))
            try:
                async with deadline:
                    self._uploads.add(upload)
                    return await handler(request)
            except TimeoutError as error:
                raise upload.ended_by or error from None
            finally:
                self._uploads.discard(upload)

        return handle

    async def watch_forever(self) -> None:
        while True:
            await asyncio.sleep(self.read_timeout_s * _YIELDS_AFTER / 3)
            for upload in [one for one in self._uploads if one.quiet_for() > self.read_timeout_s]:
                self._drop(upload)

    async def close(self, _app: web.Application) -> None:
        """Give the uploads a moment, and then tell their senders to try again."""
        for upload in self._uploads:
            upload.end(StoppingError(), _FINISH_WITHIN_S)

    def _make_room(self) -> None:
        if not self.exhausted:
            return
        quietest = max(self._uploads, key=_Upload.quiet_for)
        if quietest.quiet_for() < self.read_timeout_s * _YIELDS_AFTER:
            raise OverloadedError(
                "too_many_imports",
                f"{count(self._limit, 'upload')} are being read, which is RUNCOMPARE_MAX_IMPORTS. Try "
                "again shortly.",
            )
        self._drop(quietest)

    def _drop(self, upload: _Upload) -> None:
        upload.end(StalledError())
        self._uploads.discard(upload)
