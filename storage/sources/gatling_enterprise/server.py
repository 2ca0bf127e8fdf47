"""Gatling Enterprise's address, token and errors."""

from collections.abc import Mapping

from yarl import URL

from storage.errors import NotFoundError, UserError
from storage.sources.common.access import header_value
from storage.sources.common.server import PlatformServer
from storage.sources.options import Options
from storage.sources.source import SourceDownError

TOKEN = "GATLING_ENTERPRISE_API_TOKEN"
_BASE_PATH = "/api/public"


class DeniedError(SourceDownError):
    """The token is valid, and has no role on what was asked for."""


class GatlingServer(PlatformServer):
    platform = "Gatling Enterprise"
    expected_server = f"the base of Gatling Enterprise's API, which ends in {_BASE_PATH}"
    credential_variables = f"{TOKEN}, which takes a current token with the Read role"
    default_url = "https://api.gatling.io"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        if not self.headers:
            raise UserError(
                "bad_config",
                f"{TOKEN} is not set. The source {options.name} needs a token with the Read role.",
            )
        if URL(self.url).path == "/":
            self.url += _BASE_PATH

    def credentials(self, env: Mapping[str, str]) -> dict[str, str]:
        # The API takes the bare token, with no "Bearer".
        return {"Authorization": token} if (token := header_value(env, TOKEN)) else {}

    def error_for(self, status: int, body: bytes) -> UserError:
        # The API's own errors have a code, unlike the page of a proxy or of another server.
        if status in (400, 404, 410, 422) and b'"code"' in body:
            return NotFoundError("unknown_run", f"The source {self.options.name} no longer has this run.")
        error = super().error_for(status, body)
        return DeniedError(error.code, error.message) if status == 403 else error
