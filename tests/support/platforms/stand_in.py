"""What the stand-ins share: the experiments, the server, and a record of every exchange."""

import itertools
import json
import re
import time
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer

from storage.sources.registry import open_source

KEY = "key-that-must-not-leak"
BROKEN = "the scorer broke"
"""As the value of a score, this stands for a scorer that raised."""
_numbers = itertools.count(1)


def uuid_of(*parts):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@dataclass
class Row:
    """One attempt. It takes 2 s, in which it calls a tool and then a model, unless it has an `error`."""

    n: int
    scores: dict = field(default_factory=dict)
    error: str | None = None
    ended: bool = True
    status: str | None = None
    cost: float | None = 0.25
    start: float = 0
    number: int = field(default_factory=lambda: next(_numbers))

    @property
    def input(self):
        return {"question": f"What is {self.n} + {self.n}?"}

    @property
    def output(self):
        return None if self.error or not self.ended else {"answer": str(2 * self.n)}

    @property
    def expected(self):
        return {"sum": 2 * self.n}


def rows(count=8, failing=()):
    return [Row(n, {"correct": n not in failing}) for n in range(count)]


@dataclass
class Experiment:
    id: str
    name: str
    rows: list
    start: float
    metadata: dict
    scope: str
    """Its dataset and, in Braintrust, its project."""

    def attempts(self):
        for position, row in enumerate(self.rows):
            row.start = row.start or self.start + position / 100
        return self.rows


class StandIn:
    type: str
    spec = None
    scope_key = "datasets"
    scopes = ("sums", "private")
    url: str

    def __init__(self):
        self.experiments = []
        """They are in the order in which they were added."""
        self.page_size = 3
        self.repeats_rows = False
        """Whether each page starts with the last row of the page before it."""
        self.faults = []
        """Handlers that answer the next requests in the server's place."""
        self.exchanges = []
        self.requests = []

    def add(self, name, attempts=(), *, age_s=600, scope="sums", **metadata):
        number = next(_numbers)
        start = time.time() - age_s
        self.experiments.append(Experiment(self.id_of(number), name, list(attempts), start, metadata, scope))
        return self.experiments[-1]

    def id_of(self, number):
        return uuid_of(number)

    def experiment(self, experiment_id):
        found = [one for one in self.experiments if one.id == experiment_id]
        if not found:
            raise web.HTTPNotFound(text='{"detail": "Not found"}', content_type="application/json")
        return found[0]

    def newest(self):
        return sorted(self.experiments, key=lambda one: -one.start)

    def page(self, values, cursor, limit):
        """A page, and the cursor of the next."""
        start = int(cursor or 0)
        end = start + min(int(limit), self.page_size)
        first = start - 1 if start and self.repeats_rows else start
        return values[first:end], str(end) if end < len(values) else None

    def table(self, **more):
        own = {"type": self.type, "url": self.url, self.scope_key: ["sums"], "retry_seconds": 0}
        return {key: value for key, value in (own | more).items() if value is not None}

    def source(self, **more):
        return open_source("lab", self.table(**more), Path())

    def toml(self, **more):
        table = self.table(**{"project": "shop", "poll_seconds": 0.05, "quiet_seconds": 0.1} | more)
        lines = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
        return "\n".join(["[sources.lab]", *lines])

    def problems(self, specs):
        # Importing the validator takes a while, and most workers never need it.
        from tests.support.openapi import contract_at

        contract = contract_at(Path(specs, self.spec))
        distinct = {json.dumps(one): one for one in self.exchanges}
        return [problem for one in distinct.values() for problem in contract.problems(*one)]

    async def answer(self, request):
        self.requests.append(request)
        if self.faults and (fault := self.faults.pop(0)):
            return await fault(request)
        name, value = self.header
        if request.headers.get(name) != value:
            return web.json_response({"message": f"Invalid key {request.headers.get(name)}"}, status=401)
        body = await request.json() if request.method == "POST" else None
        for pattern, handler in self.routes().items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                reply = handler(request.query if body is None else body, *match.groups())
                self.exchanges.append(
                    (request.method, request.path, [*request.query.items()], body, 200, reply)
                )
                return web.json_response(reply)
        raise web.HTTPNotFound(text="<!doctype html><title>404</title>")

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self.answer)
        async with TestServer(app, access_log=None) as server:
            self.url = f"http://127.0.0.1:{server.port}"
            yield self
