"""An MLflow server's address, credentials and errors. The variables are those of MLflow's own client."""

import ssl
from collections.abc import Mapping

from yarl import URL

from storage.errors import NotFoundError, UserError
from storage.sources.common.access import base_url, basic, bearer, header_value
from storage.sources.http import Server
from storage.sources.options import Options

CREDENTIALS = "MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"


class MlflowServer(Server):
    platform = "MLflow"
    expected_server = "a tracking server of MLflow 3"
    credential_variables = CREDENTIALS
    certificate_variable = "MLFLOW_TRACKING_SERVER_CERT_PATH"

    def __init__(self, options: Options, env: Mapping[str, str]) -> None:
        url = base_url(options, env, ("MLFLOW_TRACKING_URI",), CREDENTIALS)
        super().__init__(options, url, _headers(url, env), _tls(env) if url.scheme == "https" else True)

    def error_for(self, status: int, body: bytes) -> UserError:
        if status == 403 and b"Invalid Host header" in body:
            return self.down_error(
                f"does not allow the host name {URL(self.url).host_port_subcomponent} (HTTP 403). Add it to "
                "the server's --allowed-hosts or MLFLOW_SERVER_ALLOWED_HOSTS, or set "
                f"{self.options.key('url')} to an allowed address."
            )
        missing = b'"RESOURCE_DOES_NOT_EXIST"' in body or b'"NOT_FOUND"' in body
        if missing and status >= 400 and status not in (401, 403):
            return NotFoundError("unknown_run", f"The source {self.options.name} no longer has this run.")
        return super().error_for(status, body)


def _headers(url: URL, env: Mapping[str, str]) -> dict[str, str]:
    user = url.user or env.get("MLFLOW_TRACKING_USERNAME")
    password = url.password or env.get("MLFLOW_TRACKING_PASSWORD")
    headers = basic(user, password) if user and password else bearer(env, "MLFLOW_TRACKING_TOKEN")
    if workspace := header_value(env, "MLFLOW_WORKSPACE"):
        headers["X-MLFLOW-WORKSPACE"] = workspace
    return headers


def _tls(env: Mapping[str, str]) -> ssl.SSLContext:
    name = MlflowServer.certificate_variable
    try:
        context = ssl.create_default_context(cafile=env.get(name) or None)
        name = "MLFLOW_TRACKING_CLIENT_CERT_PATH"
        if env.get(name):
            context.load_cert_chain(env[name], password="")
    except OSError:
        raise UserError("bad_config", f"{name} does not name a readable PEM file. Check it.") from None
    return context
