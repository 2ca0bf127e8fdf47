"""Answers as the types of LangSmith's SDK 0.18 say. That SDK reads it too, in test_platform_apis.py."""

from datetime import datetime

from tests.support.platforms.stand_in import BROKEN, KEY, StandIn, iso, uuid_of

TENANT = uuid_of("tenant")


class LangSmith(StandIn):
    type = "langsmith"
    environment = (("LANGSMITH_API_KEY", KEY),)
    header = ("X-API-Key", KEY)

    def routes(self):
        return {
            "GET /api/v1/info": lambda _: {
                "version": "0.18.0",
                "instance_flags": {"sdb_query_enabled": True},
            },
            "GET /api/v1/datasets": lambda query: [
                _dataset(one) for one in self.scopes if one == query.get("name", one)
            ],
            "GET /api/v1/datasets/([^/]+)": lambda _, key: next(
                _dataset(one) for one in self.scopes if uuid_of(one) == key
            ),
            "GET /api/v1/sessions": self._sessions,
            "GET /api/v1/sessions/([^/]+)": lambda _, key: _session(self.experiment(key)),
            "POST /api/v2/datasets/([^/]+)/experiment-runs": self._examples,
            "POST /api/v2/runs/query": self._runs,
        }

    def _sessions(self, query):
        found = [one for one in self.newest() if uuid_of(one.scope) == query["reference_dataset"]]
        start, limit = int(query.get("offset", 0)), int(query["limit"])
        assert limit <= 100
        return [_session(one) for one in found[start - bool(start and self.repeats_rows) :][:limit]]

    def _paged(self, values, body, default, most):
        assert body.get("page_size", default) <= most
        items, cursor = self.page(values, body.get("cursor"), body.get("page_size", default))
        return {"items": items, "next_cursor": cursor}

    def _examples(self, body, dataset):
        (one,) = map(self.experiment, body["experiment_ids"])
        assert dataset == uuid_of(one.scope)
        examples = {}
        for row in one.attempts():
            example = {
                "id": uuid_of("example", row.n),
                "inputs": row.input,
                "outputs": row.expected,
                "runs": [],
            }
            example["metadata"] = {"topic": "sums", "api_key": KEY}
            examples.setdefault(row.n, example)["runs"].append(_selected(_trace(row)[0], body))
        return self._paged(list(examples.values()), body, 20, 100)

    def _runs(self, body):
        (one,) = map(self.experiment, body["project_ids"])
        first, last = (datetime.fromisoformat(body[f"{end}_start_time"]) for end in ("min", "max"))
        assert (last - first).days <= 401
        found = [
            _selected(run, body)
            for row in one.attempts()
            for run in _trace(row)
            if run["is_root"] == body["is_root"] and first.timestamp() <= row.start < last.timestamp()
        ]
        return self._paged(found, body, 100, 1000)


def _selected(run, body):
    return {key: value for key, value in run.items() if key.upper() in body.get("selects", ["ID"])}


def _dataset(name):
    return {"id": uuid_of(name), "name": name, "created_at": iso(0)}


def _session(one):
    git = {key: one.metadata.get(key) for key in ("branch", "commit")}
    metadata = {key: value for key, value in one.metadata.items() if key not in git}
    return {
        "id": one.id,
        "tenant_id": TENANT,
        "name": one.name,
        # The first version of the API gives times with no zone.
        "start_time": iso(one.start).removesuffix("+00:00"),
        "reference_dataset_id": uuid_of(one.scope),
        "extra": {"metadata": {**metadata, "git": git, "__ls_runner": "py_sdk_evaluate"}},
        "experiment_progress": {
            "expected_run_count": len(one.rows),
            "run_progress": 1,
            "evaluator_progress": {},
        },
    }


def _feedback(value):
    if value == BROKEN:
        return {"n": 0, "avg": None, "errors": 1, "values": {}, "comments": [BROKEN]}
    label = isinstance(value, str)
    return {
        "n": 1,
        "avg": None if label else float(value),
        "errors": 0,
        "values": {value: 1} if label else {},
    }


def _trace(row):
    """The root has no totals, as on a server that is not asked for those of subtrees."""
    root = uuid_of("task", row.number)

    def run(name, kind, start, seconds, **more):
        return {
            "id": uuid_of(name, row.number),
            "trace_id": root,
            "is_root": name == "task",
            "parent_run_ids": [] if name == "task" else [root],
            "name": name,
            "run_type": kind,
            "status": "SUCCESS",
            "start_time": iso(row.start + start),
            "end_time": iso(row.start + start + seconds) if row.ended else None,
            **{"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0, "total_cost": None},
            **more,
        }

    status = row.status or ("ERROR" if row.error else "SUCCESS" if row.ended else "PENDING")
    feedback = {name: _feedback(value) for name, value in row.scores.items()}
    task = run(
        "task", "CHAIN", 0, 2, status=status, error=row.error, outputs=row.output, feedback_stats=feedback
    )
    usage = {"prompt_tokens": 30, "completion_tokens": 10, "total_tokens": 40, "total_cost": row.cost}
    said = {"choices": [{"message": {"content": "Done"}}]}
    steps = [
        run("chat", "LLM", 1, 1, outputs=said, metadata={"ls_model_name": "tiny"}, **usage),
        run("add", "TOOL", 0, 1, inputs={"n": row.n}, outputs={"output": "ok"}),
    ]
    return [task, *([] if row.error else steps)]
