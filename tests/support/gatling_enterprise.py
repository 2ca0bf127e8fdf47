"""A stand-in for Gatling Enterprise's API on loopback, which reports on made-up requests."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from aiohttp import web
from aiohttp.test_utils import TestServer

TOKEN = "gatling-token-3f9a77c1"
SECRETS = ("property-secret-81c2", "variable-secret-55d0")
BASE = "/api/public"
PATHS = (("home",), ("shop", "search"), ("shop", "pay", "card"))
_PERCENTS = {
    **{"min": 0, "p25": 25, "p50": 50, "p75": 75, "p80": 80, "p85": 85, "p90": 90, "p95": 95},
    **{"p99": 99, "p999": 99.9, "p9999": 99.99, "max": 100},
}


class Requests(NamedTuple):
    seconds: int
    at_s: np.ndarray
    path: np.ndarray
    ms: np.ndarray
    ok: np.ndarray


def requests(seed, seconds=120, *, cold_s=0, slower=lambda at_s, path: 1, failing=lambda at_s, path: 0.002):
    """60 a second. For the first `cold_s` they are ten times slower."""
    random, number = np.random.default_rng(seed), 60 * seconds
    at_s, path = random.uniform(0, seconds, number), random.integers(len(PATHS), size=number)
    ms = random.lognormal(np.log(60 + 40 * path), 0.4) * np.where(at_s < cold_s, 10, 1) * slower(at_s, path)
    return Requests(seconds, at_s, path, ms.round(), random.random(number) >= failing(at_s, path))


def _stamp(moment):
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _figures(made, chosen):
    ms, ok = made.ms[chosen], int(made.ok[chosen].sum())
    figures = {"count": {"sent": len(ms), "result": {"ok": ok, "ko": len(ms) - ok}}}
    if len(ms):
        values = np.percentile(ms, list(_PERCENTS.values()), method="inverted_cdf")
        times = {
            "mean": ms.mean(),
            "standardDeviation": ms.std(),
            **dict(zip(_PERCENTS, values, strict=True)),
        }
        figures["responseTimeInMs"] = {key: round(value) for key, value in times.items()}
    return figures


def _children(made, chosen, above=()):
    below = [path for path in PATHS if path[: len(above)] == above]
    for name in dict.fromkeys(path[len(above)] for path in below):
        own = (*above, name)
        codes = [code for code, path in enumerate(PATHS) if path[: len(own)] == own]
        node = {"name": name, **_figures(made, chosen & np.isin(made.path, codes))}
        if own in PATHS:
            yield {"type": "request", **node}
        else:
            yield {"type": "request_group", **node, "children": list(_children(made, chosen, own))}


class Gatling:
    def __init__(self):
        self.url = None
        self.tests = {"test_checkout": "checkout", "test_other": "other"}
        self.runs, self.requests = {}, {}
        self.exchanges = []
        """Each one's method, path, query, body, status and reply."""
        self.refusals = []
        """The statuses and headers with which the next requests are answered."""
        self.token = TOKEN
        self.includes_last_second = False
        self.change_report = lambda report, start: None

    def add(
        self, number, made, status="successful", *, age_s=None, ramps=(0, 0), assertions=(), test="checkout"
    ):
        ended = datetime.now(UTC) - timedelta(seconds=100_000 - number if age_s is None else age_s)
        started, run_id = ended - timedelta(seconds=made.seconds if made else 0), f"run_{test}{number}"
        self.requests[run_id] = made
        self.runs[run_id] = {
            "_type": "run",
            "_id": run_id,
            "_status": status,
            "_updatedAt": _stamp(ended),
            "_creditsUsed": 2,
            "_result": {"assertions": [{"message": text, "succeed": held} for text, held in assertions]},
            "_outcome": {"successful": "successful" in status},
            "_runtime": {"timeline": {"inject": {"startedAt": _stamp(started), "endedAt": _stamp(ended)}}},
            "_configuration": {
                "testId": f"test_{test}",
                "incrementalId": number,
                "simulation": "shop.Checkout",
                "systemProperties": {"target": SECRETS[0]},
                "environmentVariables": {"REGION": SECRETS[1]},
                "meaningfulTimeWindow": {"rampUpSeconds": ramps[0], "rampDownSeconds": ramps[1]},
                "stopCriteria": [],
                "source": {"type": "packaged"},
                "distribution": {"loadGenerators": [{"locationId": "paris", "instance": {"count": 2}}]},
            },
        }
        return run_id

    async def handle(self, request):
        path, headers = request.path.removeprefix(BASE), None
        if self.refusals:
            status, headers = self.refusals.pop(0)
            reply = None
        elif request.headers.get("Authorization") != self.token:
            status, reply = 401, None
        else:
            reply = self._reply(path.split("/")[2:], request.query) if request.path.startswith(BASE) else None
            status = 200 if reply else 404
        # An error echoes the token, as a careless gateway might.
        reply = reply or {"code": "error", "message": f"Refused {request.headers.get('Authorization')}"}
        body = await request.text() or None
        self.exchanges.append((request.method, path, list(request.query.items()), body, status, reply))
        return web.json_response(reply, status=status, headers=headers)

    def _reply(self, route, query):
        now = datetime.now(UTC)
        rest = {"metadata": {"requestTime": _stamp(now), "query": {}}, "relatedResources": {}}
        match route:
            case ["tests"]:
                same = {
                    "_type": "test",
                    "_teamId": "t",
                    "_updatedAt": _stamp(now),
                    "source": {"type": "packaged"},
                }
                return {
                    "data": [{"_id": key, "name": name, **same} for key, name in self.tests.items()],
                    **rest,
                }
            case ["runs"]:
                since = datetime.fromisoformat(query.get("updated-at_gt", _stamp(now - timedelta(days=1))))
                rows = [
                    {key: run[key] for key in ("_type", "_id", "_status", "_updatedAt")}
                    | {
                        "_configuration": {
                            key: run["_configuration"][key] for key in ("testId", "incrementalId")
                        }
                    }
                    for run in self.runs.values()
                    if run["_configuration"]["testId"] in query.getall("test-id", self.tests)
                    and datetime.fromisoformat(run["_updatedAt"]) > since
                ]
                return {"data": rows[: int(query.get("limit", 1000))], **rest}
            case ["runs", run_id] if run_id in self.runs:
                return {"data": self.runs[run_id], "relatedResources": {}}
            case ["runs", run_id, "views", "report", "requests"] if made := self.requests.get(run_id):
                start, end = int(query.get("from", 0)), int(query.get("to", made.seconds))
                chosen = (made.at_s >= start) & (made.at_s < end + self.includes_last_second)
                report = {
                    "type": "report",
                    **_figures(made, chosen),
                    "children": list(_children(made, chosen)),
                }
                self.change_report(report, start)
                metadata = {"requestTime": _stamp(now), "query": {"from": start, "to": end}}
                return {"data": report, "metadata": metadata} if chosen.any() else None
        return None


@asynccontextmanager
async def open_gatling():
    gatling, app = Gatling(), web.Application()
    app.router.add_route("*", "/{path:.*}", gatling.handle)
    async with TestServer(app, host="127.0.0.1") as server:
        gatling.url = str(server.make_url(BASE))
        yield gatling
