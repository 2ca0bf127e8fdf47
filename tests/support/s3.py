"""A small stand-in for S3 on loopback, which checks no signature. tests/live/ uses real servers."""

import hashlib
import time
from contextlib import asynccontextmanager
from urllib.parse import quote

from aiohttp import web
from aiohttp.test_utils import TestServer

KEYS = {
    "AWS_ACCESS_KEY_ID": "test-access-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret-key-9b1e",
    "AWS_SESSION_TOKEN": "test-session-token-47ac",
}
BUCKET = "results"
_TIME = "%Y-%m-%dT%H:%M:%S.000Z"


def _xml(text, status=200, headers=None):
    return web.Response(body=text.encode(), status=status, headers=headers, content_type="application/xml")


class Store:
    def __init__(self):
        self.url = None
        self.objects = {}
        self.requests = []
        self.downloads = []
        """The key and the number of bytes of each."""
        self.refusals = []
        """The statuses, codes and headers with which the next requests are answered."""
        self.refused_keys = {}
        self.page_size, self.page_overlap = 1000, 0
        self.before_download = lambda key: None

    def put(self, key, content, age_s=100):
        self.objects[key] = content, int(time.time() - age_s)

    async def handle(self, request):
        self.requests.append(request.method)
        key = request.match_info["key"].removeprefix("/")
        if refusal := (self.refusals.pop(0) if self.refusals else self.refused_keys.get(key)):
            return self._error(request, *refusal)
        if request.match_info["bucket"] != BUCKET:
            return self._error(request, 404, "NoSuchBucket")
        if not key:
            return self._page(request.query)
        self.before_download(key)
        if key not in self.objects:
            return self._error(request, 404, "NoSuchKey")
        if request.headers.get("If-Match") != self._etag(key):
            return self._error(request, 412, "PreconditionFailed")
        content = self.objects[key][0][request.http_range]
        self.downloads.append((key, len(content)))
        status = 206 if "Range" in request.headers else 200
        return web.Response(body=content, status=status, headers={"ETag": self._etag(key)})

    def _error(self, request, status, code, headers=None):
        # S3's errors do echo the request.
        echo = " ".join(request.headers.values())
        return _xml(f"<Error><Code>{code}</Code><Message>{echo}</Message></Error>", status, headers)

    def _etag(self, key):
        return f'"{hashlib.md5(self.objects[key][0]).hexdigest()}"'

    def _page(self, query):
        prefix, start = query["prefix"], int(query.get("continuation-token", 0))
        keys = sorted(
            key
            for key in self.objects
            if key.startswith(prefix) and not (query.get("delimiter") and "/" in key.removeprefix(prefix))
        )
        end = start + self.page_size
        rows = "".join(
            f"<Contents><Key>{quote(key)}</Key><ETag>{self._etag(key)}</ETag>"
            f"<LastModified>{time.strftime(_TIME, time.gmtime(self.objects[key][1]))}</LastModified>"
            f"<Size>{len(self.objects[key][0])}</Size></Contents>"
            for key in keys[start:end]
        )
        following = f"<NextContinuationToken>{end - self.page_overlap}</NextContinuationToken>"
        rows += f"<IsTruncated>true</IsTruncated>{following}" if end < len(keys) else ""
        return _xml(
            f"<ListBucketResult><Name>{BUCKET}</Name><EncodingType>url</EncodingType>{rows}</ListBucketResult>"
        )


@asynccontextmanager
async def open_store():
    store, app = Store(), web.Application()
    app.router.add_route("*", "/{bucket}{key:.*}", store.handle)
    async with TestServer(app, host="127.0.0.1") as server:
        store.url = str(server.make_url(""))
        yield store
