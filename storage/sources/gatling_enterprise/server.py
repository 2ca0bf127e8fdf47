"""Gatling Enterprise's address, token and errors."""

from collections.abc import Mapping

from yarl import URL

from storage.errors import NotFoundError, UserError
from storage.sources.http import Server
from storage.sources.options import Options
from storage.sources.source import SourceDownError

TOKEN = "GATLING_ENTERPRISE_API_TOKEN"
_BASE_PATH = "/api/public"


class DeniedError(SourceDownError):
    """The token is valid, and has no role on what was asked for."""


class GatlingServer(Server):
    platform = "Gatling Enterprise"
    expected_server = f"the base of Gatling Enterprise's API, which ends in {_BASE_PATH}"
    credential_variables = f"that {TOKEN} is a current token with the Read role"
    certificate_variable = "SSL_CERT_FILE"

    def __init__(self, options: Options, env: Mapping[str, str]) -> None:
        url, token = _url(options), env.get(TOKEN, "").strip()
        if not (token and token.isascii() and token.isprintable()):
            problem = "holds a line break or another invalid character" if token else "is not set"
            raise UserError(
                "bad_config",
                f"{TOKEN} {problem}. The source {options.name} needs a token with the Read role.",
            )
        # The API takes the bare token, with no "Bearer".
        super().__init__(options, url, {"Authorization": token}, True)

    def error_for(self, status: int, body: bytes) -> UserError:
        # The API's own errors have a code, unlike the page of a proxy or of another server.
        if status in (400, 404, 410, 422) and b'"code"' in body:
            return NotFoundError("unknown_run", f"The source {self.options.name} no longer has this run.")
        error = super().error_for(status, body)
        return DeniedError(error.code, error.message) if status == 403 else error


def _url(options: Options) -> URL:
    try:
        url = URL(options.text("url", "https://api.gatling.io").strip())
        if (
            url.scheme in ("http", "https")
            and url.host
            and not (url.user or url.password or url.query_string)
        ):
            return url.with_path(url.path.rstrip("/") or _BASE_PATH)
    except ValueError:
        pass
    raise options.error("url", "must be the API's http(s) address, with no user, password or query.")
