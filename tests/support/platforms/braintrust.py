"""Answers as Braintrust's OpenAPI file says, with the spans that its SDK 0.48 logs for an evaluation."""

import itertools

from tests.support.platforms.stand_in import BROKEN, KEY, StandIn, iso, uuid_of


class Braintrust(StandIn):
    type = "braintrust"
    spec = "braintrust.json"
    scope_key = "projects"
    environment = (("BRAINTRUST_API_KEY", KEY),)
    header = ("Authorization", f"Bearer {KEY}")

    def __init__(self):
        super().__init__()
        self._versions, self._transactions = {}, itertools.count(10**18)

    def routes(self):
        projects = [{"id": uuid_of(name), "name": name, "org_id": uuid_of("org")} for name in self.scopes]
        datasets = [
            {"id": uuid_of("data", name), "name": name, "project_id": uuid_of(name), "url_slug": name}
            for name in self.scopes
        ]
        return {
            "GET /v1/project": lambda query: _listed(projects, query),
            "GET /v1/dataset": lambda query: _listed(datasets, query),
            "GET /v1/experiment": lambda query: _listed([*map(_experiment, self.newest())], query),
            "(?:GET|POST) /v1/experiment/([^/]+)/fetch": self._events,
            "GET /v1/experiment/([^/]+)/summarize": lambda _, key: {
                "project_name": "sums",
                "experiment_name": self.experiment(key).name,
                "project_url": f"{self.url}/app/Acme/p/sums",
                "experiment_url": f"{self.url}/app/Acme/p/sums/experiments/{key}",
            },
        }

    def _version(self, row):
        """A row that has changed was written by a later transaction."""
        return self._versions.setdefault(repr(row), next(self._transactions))

    def _events(self, query, key):
        one = self.experiment(key)
        in_order = sorted(one.attempts(), key=self._version, reverse=True)
        start = int(query.get("cursor", 0))
        rows = in_order[start : start + min(int(query["limit"]), self.page_size)]
        events = [event for row in rows for event in _trace(one, row, self._version(row))]
        if rows and start and self.repeats_rows:
            outdated = {"scores": {"correct": 0}, "metrics": {"start": 1}}
            events += [event | outdated for event in _trace(one, in_order[start - 1], 1)]
        return {"events": events, **({"cursor": str(start + len(rows))} if rows else {})}


def _listed(objects, query):
    for parameter, key in (("ids", "id"), ("project_name", "name"), ("project_id", "project_id")):
        if parameter in query:
            objects = [one for one in objects if one[key] in query.getall(parameter)]
    if after := query.get("starting_after"):
        objects = objects[[one["id"] for one in objects].index(after) + 1 :]
    return {"objects": objects[: int(query.get("limit", 1000))]}


def _experiment(one):
    git = {key: one.metadata.get(key) for key in ("branch", "commit")}
    return {
        "id": one.id,
        "project_id": uuid_of(one.scope),
        "name": one.name,
        "created": iso(one.start),
        "dataset_id": uuid_of("data", one.scope),
        "public": False,
        "repo_info": git,
        "metadata": {key: value for key, value in one.metadata.items() if key not in git},
    }


def _trace(experiment, row, version):
    def span(name, kind, parent, start, seconds, metrics=(), **more):
        times = {"start": row.start + start, **({"end": row.start + start + seconds} if row.ended else {})}
        return {
            "id": uuid_of(name, row.number),
            "_xact_id": str(version),
            "created": iso(row.start + start),
            "project_id": uuid_of(experiment.scope),
            "experiment_id": experiment.id,
            "span_id": f"{name}-{row.number}",
            "root_span_id": f"trace-{row.number}",
            "span_parents": parent and [f"{parent}-{row.number}"],
            "is_root": not parent,
            "span_attributes": {"name": name, "type": kind, **({"purpose": "scorer"} if start > 1 else {})},
            "metrics": times | dict(metrics),
            **more,
        }

    texts = {"input": row.input, "output": row.output, "expected": row.expected, "error": row.error}
    trace = [
        span("eval", "eval", None, 0, 3, **texts, metadata={"topic": "sums", "api_key": KEY}),
        span("task", "task", "eval", 0, 2, error=row.error),
    ]
    for name, value in row.scores.items():
        result = {"error": value} if value == BROKEN else {"scores": {name: float(value)}}
        trace.append(span(name, "score", "eval", 2, 1, **result))
    if not row.error:
        usage = {"prompt_tokens": 30, "completion_tokens": 10, "tokens": 40}
        usage |= {"estimated_cost": row.cost} if row.cost else {}
        said = [{"message": {"content": "Done"}}]
        trace += [
            span("chat", "llm", "task", 1, 1, usage, output=said, metadata={"model": "tiny"}),
            span("add", "tool", "task", 0, 1, input={"n": row.n}, output="ok"),
        ]
        trace += [span("judge", "llm", name, 2, 1, usage) for name in list(row.scores)[:1]]
    return trace
