"""Checks the token before any body is read, and turns every failure into the API's JSON error format."""

import logging
from collections.abc import Sequence

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from bot import monitoring
from bot.faults import report_fault
from handlers.api.query import TOKEN
from handlers.api.slots import StalledError, StoppingError
from handlers.startup.tokens import Token, find_token
from storage.errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
    OverloadedError,
    StorageError,
    TooLargeError,
    UnusableError,
    UserError,
)
from storage.formats.common.limits import ExhaustedError
from storage.sources.source import RetryLaterError

log = logging.getLogger(__name__)

_STATUS: dict[type[UserError], int] = {
    ForbiddenError: 403,
    NotFoundError: 404,
    StalledError: 408,
    ConflictError: 409,
    TooLargeError: 413,
    UnusableError: 422,
    OverloadedError: 429,
    RetryLaterError: 503,
    StoppingError: 503,
    ExhaustedError: 507,
}
_METHODS = ("GET", "POST", "PUT", "DELETE")


def api_middleware(tokens: Sequence[Token]) -> Middleware:
    @web.middleware
    async def counted(request: web.Request, handler: Handler) -> web.StreamResponse:
        response = await guarded(request, handler)
        monitoring.API_REQUESTS.labels(
            request.method if request.method in _METHODS else "other", response.status
        ).inc()
        if response.status in (429, 503):
            response.headers["Retry-After"] = "5"
        return response

    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if not (scheme.lower() == "bearer" and (token := find_token(tokens, secret.strip()))):
            advice = (
                "Send one of the service's RUNCOMPARE_API_TOKEN values as “Authorization: Bearer TOKEN”."
                if tokens
                else "The service has no RUNCOMPARE_API_TOKEN. Set one and restart it."
            )
            response = _error(401, "unauthorized", f"The token is missing or wrong. {advice}")
            response.headers["WWW-Authenticate"] = "Bearer"
            return response
        request[TOKEN] = token
        try:
            return await handler(request)
        except UserError as error:
            return _error(
                next((_STATUS[kind] for kind in type(error).__mro__ if kind in _STATUS), 400),
                error.code,
                error.message,
            )
        except StorageError as outage:
            if outage.full:
                return _error(
                    507, "disk_full", "The database's disk is full, so nothing was stored. Free some space."
                )
            return _error(
                503,
                "database_unavailable",
                f"The database {outage.trouble} just now. Send the request again.",
            )
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
            return _error(404, "unknown_route", f"The API has no {request.method} at this path.")
        except web.HTTPRequestEntityTooLarge:
            return _error(413, "too_large", "The body is too large for this route.")
        except Exception as error:
            return _error(
                500, "fault", report_fault(error, f"answering {request.method} {request.rel_url.raw_path}")
            )

    return counted


def _error(status: int, code: str, message: str) -> web.Response:
    if status in (408, 429, 503, 507):
        log.warning("A request to the API got %s (%s)", status, code)
    response = web.json_response({"error": {"code": code, "message": message}}, status=status)
    # The request body may be unread or broken, so the connection cannot be reused.
    response.force_close()
    return response
