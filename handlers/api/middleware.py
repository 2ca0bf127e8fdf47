"""Checks the token before any body is read, and turns every failure into the API's JSON error format."""

import hmac
from collections.abc import Sequence

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from bot import monitoring
from bot.faults import report_fault
from storage.errors import (
    ConflictError,
    NotFoundError,
    OverloadedError,
    StorageError,
    TooLargeError,
    UnusableError,
    UserError,
)
from storage.formats.common.limits import ExhaustedError
from storage.sources.source import RetryLaterError

_STATUS: dict[type[UserError], int] = {
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    UnusableError: 422,
    OverloadedError: 429,
    RetryLaterError: 503,
    ExhaustedError: 507,
}
_METHODS = ("GET", "POST", "PUT", "DELETE")


def api_middleware(tokens: Sequence[str]) -> Middleware:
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
        if not _authorised(request, tokens):
            advice = (
                "Send one of the service's RUNCOMPARE_API_TOKEN values as “Authorization: Bearer TOKEN”."
                if tokens
                else "The service has no RUNCOMPARE_API_TOKEN. Set one and restart it."
            )
            response = _error(401, "unauthorized", f"The token is missing or wrong. {advice}")
            response.headers["WWW-Authenticate"] = "Bearer"
            return response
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
                "The database cannot be reached just now. Send the request again.",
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


def _authorised(request: web.Request, tokens: Sequence[str]) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    offered = given.strip().encode(errors="replace")
    matches = [hmac.compare_digest(offered, token.encode()) for token in tokens]
    return scheme.lower() == "bearer" and any(matches)


def _error(status: int, code: str, message: str) -> web.Response:
    response = web.json_response({"error": {"code": code, "message": message}}, status=status)
    # The request body may be unread or broken, so the connection cannot be reused.
    response.force_close()
    return response
