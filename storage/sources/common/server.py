"""The server of a platform that takes its address and its key from the vendor's usual variables."""

import math
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import ClassVar

from storage.errors import UserError
from storage.sources.common.access import base_url, refuse_secrets
from storage.sources.http import Client, Server
from storage.sources.options import Options
from storage.sources.source import SourceDownError


class MissingError(SourceDownError):
    """HTTP 404. Unless the caller has asked for something that may not exist, the address is wrong."""


class PlatformServer(Server):
    url_variables: ClassVar[tuple[str, ...]] = ()
    default_url: ClassVar[str] = ""
    """Empty for a platform that is often self-hosted, whose key would otherwise go to the cloud."""
    api_paths: ClassVar[tuple[str, ...]] = ()
    """Endings of `url` that are dropped, because every route begins with them."""
    certificate_variable = "SSL_CERT_FILE"
    # Limits are by the minute, and a download that failed at each would never get to its end.
    longest_wait_s = 65
    limit_backoff = 10

    def __init__(self, options: Options) -> None:
        refuse_secrets(options, self.credential_variables)
        url = base_url(options, os.environ, self.url_variables, self.credential_variables, self.default_url)
        super().__init__(options, url, self.credentials(os.environ), tls=True)
        self.url = self.url.removesuffix(next((end for end in self.api_paths if self.url.endswith(end)), ""))

    def credentials(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the headers to send."""
        raise NotImplementedError

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        if (left_s := self.busy_until - time.monotonic()) > 0:
            raise self.down_error(f"has asked not to be called for another {math.ceil(left_s):,} s.")
        async with super().connect() as client:
            yield client

    def error_for(self, status: int, body: bytes) -> UserError:
        error = super().error_for(status, body)
        return MissingError(error.code, error.message) if status == 404 else error
