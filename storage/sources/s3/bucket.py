"""Lists and downloads the objects below one prefix of an S3 bucket. All calls here do blocking I/O.

Redirects are never followed. Errors never quote the server or a library, since both can echo credentials.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from yarl import URL

from storage.errors import TooLargeError, UnusableError, UserError
from storage.formats.common.limits import MEGABYTE
from storage.sources.file_rules import VERSION_DIGITS
from storage.sources.http import Server
from storage.sources.options import Options
from storage.sources.source import NotFinishedError, SourceDownError
from storage.text import short_hash

try:
    import urllib3
    from minio import Minio
    from minio.credentials.providers import (
        AWSConfigProvider,
        ChainedProvider,
        IamAwsProvider,
        Provider,
        StaticProvider,
    )
    from minio.error import MinioException
    from minio.helpers import check_bucket_name
    from urllib3.exceptions import HTTPError, SSLError
except ModuleNotFoundError as missing:
    raise UserError(
        "bad_config", f"A source of type s3 needs {missing.name}. Install runcompare with its s3 extra."
    ) from None

_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_MOST_OBJECTS = 200_000
_MAX_RETRY_AFTER_S = 30
_BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_CODE = re.compile(rb"<Code>(\w{1,60})</Code>")
_WRONG_REGION = ("AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "PermanentRedirect")
_BAD_KEYS = ("ExpiredToken", "InvalidAccessKeyId", "InvalidToken", "SignatureDoesNotMatch")


class DeniedError(SourceDownError):
    """The credentials are valid, and may not read what was asked for."""


class Entry(NamedTuple):
    """An object. Its path is its key without the source's prefix."""

    path: str
    size: int
    modified_at: float
    etag: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def version(self) -> str:
        return short_hash([self.etag or self.modified_at, self.size], VERSION_DIGITS)


class Bucket(Server):
    platform = "S3"
    expected_server = "the endpoint of an S3-compatible store"
    credential_variables = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the service's role"
    certificate_variable = "SSL_CERT_FILE"

    def __init__(self, options: Options, env: Mapping[str, str]) -> None:
        self.name = options.text("bucket")
        try:
            check_bucket_name(self.name)
        except ValueError:
            raise options.error(
                "bucket", "must be the bucket's name alone, with no s3:// and no /."
            ) from None
        prefix = options.text("prefix", "").strip("/")
        self.prefix = prefix and f"{prefix}/"
        if {".", ".."} & {*prefix.split("/")}:
            raise options.error("prefix", "must have no . or .. among its parts.")
        usual_region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"
        self.region = options.text("region", usual_region)
        if not re.fullmatch(r"[a-zA-Z\d]([\w-]{0,60}[a-zA-Z\d])?", self.region, re.ASCII):
            raise options.error("region", "(or else AWS_REGION) must be a name such as eu-west-1.")
        super().__init__(options, _url(options, env, self.region), {}, True)
        self.credentials = _credentials(env)

    @contextmanager
    def open(self) -> Iterator["Objects"]:
        try:
            with _Transport(self) as transport:
                yield Objects(self, transport)
        except HTTPError as error:
            cause = getattr(error, "reason", None) or error
            if isinstance(cause, SSLError):
                problem = f"cannot be trusted or does not speak TLS. Check {self.certificate_variable}."
            else:
                problem = f"cannot be reached ({type(cause).__name__}). Check that the server is running."
            raise self.down_error(problem) from None

    def error_for(self, status: int, body: bytes) -> UserError:
        code = found[1].decode() if (found := _CODE.search(body)) else ""
        source, key = f"The source {self.options.name}", self.options.key
        if code == "InvalidObjectState":
            return UnusableError("unreadable", f"{source} holds this run in an archive class. Restore it.")
        if code == "NoSuchKey" or status in (412, 416):
            return NotFinishedError("not_finished", f"{source} changed while this run was read. Try again.")
        if code == "NoSuchBucket":
            return self.down_error(f"has no bucket {self.name}. Check {key('bucket')}.")
        if code in _WRONG_REGION:
            return self.down_error(f"does not have {self.name} in {self.region}. Set {key('region')}.")
        if code == "RequestTimeTooSkewed":
            return self.down_error("refused the time of the request. Set this machine's clock.")
        if code in _BAD_KEYS:
            return self.down_error(f"denied access ({code}). Check {self.credential_variables}.")
        if code == "AccessDenied":
            error = self.down_error("denied access. Allow the service s3:ListBucket and s3:GetObject.")
            return DeniedError(error.code, error.message)
        if status in _BUSY_STATUSES:
            return self.down_error(f"is busy (HTTP {status}). If this persists, raise {key('poll_seconds')}.")
        return super().error_for(status, body)


class Objects:
    """An open session with a `Bucket`."""

    def __init__(self, bucket: Bucket, transport: "_Transport") -> None:
        self._bucket, url = bucket, URL(bucket.url)
        try:
            keys = bucket.credentials.retrieve()
        except (ValueError, KeyError, OSError, HTTPError):
            raise bucket.down_error(f"has no credentials. Check {bucket.credential_variables}.") from None
        self._client = Minio(
            str(url.host_port_subcomponent),
            credentials=StaticProvider(keys.access_key, keys.secret_key, keys.session_token),
            secure=url.scheme == "https",
            region=bucket.region,
            http_client=transport,
        )

    def under(self, folder: str, *, recursive: bool) -> list[Entry]:
        """Return the objects in a folder, which is empty for the root or ends in a slash."""
        bucket, entries = self._bucket, {}
        try:
            rows = self._client.list_objects(bucket.name, bucket.prefix + folder, recursive)
            for number, row in enumerate(rows):
                if number == _MOST_OBJECTS:
                    raise TooLargeError(
                        "too_large",
                        f"The source {bucket.options.name} has more than {_MOST_OBJECTS:,} objects. "
                        f"Give it a longer {bucket.options.key('prefix')}.",
                    )
                key = row.object_name or ""
                if row.last_modified and not row.is_dir and key.startswith(bucket.prefix + folder):
                    path = key.removeprefix(bucket.prefix)
                    entries[path] = Entry(path, row.size or 0, row.last_modified.timestamp(), row.etag or "")
        except (ValueError, SyntaxError, MinioException):
            raise bucket.wrong_server_error("answered, but not as S3 does") from None
        return list(entries.values())

    def download(self, entry: Entry, to: Path, size: int) -> None:
        """Write the first `size` bytes of the version that was listed."""
        bucket, written = self._bucket, 0
        with to.open("wb") as file:
            if size:
                response = self._client.get_object(
                    bucket.name,
                    bucket.prefix + entry.path,
                    length=size if size < entry.size else 0,
                    request_headers={"If-Match": f'"{entry.etag}"'} if entry.etag else None,
                )
                with closing(response):
                    # Not every store heeds If-Match, or a range.
                    same = response.headers.get("ETag", entry.etag).strip('"') == entry.etag or not entry.etag
                    while same and (
                        part := response.read(min(MEGABYTE, size - written), decode_content=False)
                    ):
                        written += file.write(part)
                    response.release_conn()
        if written != size:
            raise bucket.error_for(412, b"")


class _Transport(urllib3.PoolManager):
    """Sends the library's requests within the source's limits, and raises the source's errors."""

    def __init__(self, bucket: Bucket) -> None:
        super().__init__()
        retries = urllib3.Retry(
            3,
            status_forcelist=_BUSY_STATUSES,
            backoff_factor=bucket.retry_s,
            backoff_jitter=bucket.retry_s / 4,
            retry_after_max=_MAX_RETRY_AFTER_S,
            raise_on_status=False,
        )
        limits: dict[str, Any] = {"timeout": bucket.timeout_s, "retries": retries}
        self._inner = _through(URL(bucket.proxy), limits) if bucket.proxy else urllib3.PoolManager(**limits)
        self._bucket = bucket
        self._pages: set[str] = set()

    def urlopen(self, method: str, url: str, redirect: bool = True, **more: Any) -> urllib3.BaseHTTPResponse:  # type: ignore[override]
        if "list-type=" in url:
            if url in self._pages:
                raise self._bucket.down_error("sends pages without end. Check the server.")
            self._pages.add(url)
        response = self._inner.urlopen(method, url, redirect=False, **more)
        if response.status not in (200, 206):
            raise self._bucket.error_for(response.status, response.data)
        return response

    def clear(self) -> None:
        self._inner.clear()


def _through(proxy: URL, limits: dict[str, Any]) -> urllib3.PoolManager:
    login = urllib3.make_headers(proxy_basic_auth=proxy.user and f"{proxy.user}:{proxy.password or ''}")
    return urllib3.ProxyManager(str(proxy.with_user(None)), proxy_headers=login, **limits)


def _url(options: Options, env: Mapping[str, str], region: str) -> URL:
    aws = f"https://s3.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"
    try:
        url = URL(
            options.text("url", env.get("AWS_ENDPOINT_URL_S3") or env.get("AWS_ENDPOINT_URL") or aws).strip()
        )
        if (
            url.scheme in ("http", "https")
            and url.host
            and url.path_qs == "/"
            and not (url.user or url.password)
        ):
            return url.origin()
    except ValueError:
        pass
    raise options.error(
        "url", "(or else AWS_ENDPOINT_URL) must be the store's http(s) address, with no user, bucket or path."
    )


def _credentials(env: Mapping[str, str]) -> Provider:
    """Return the keys in the environment, or else those of the credentials file or of the service's role."""
    key, secret, token = values = [env.get(name, "").strip() for name in _KEYS]
    if not (key or secret):
        quick = urllib3.PoolManager(timeout=5, retries=urllib3.Retry(1, redirect=False))
        return ChainedProvider([AWSConfigProvider(), IamAwsProvider(http_client=quick)])
    for name, value in zip(_KEYS, values, strict=True):
        if not (value.isascii() and value.isprintable() and (value or name == _KEYS[-1])):
            raise UserError("bad_config", f"{name} is empty or holds an invalid character. Set it again.")
    return StaticProvider(key, secret, token or None)
