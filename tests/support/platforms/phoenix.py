"""Answers as Phoenix 20.26 does. tests/live/ uses the real one."""

import base64
from collections import Counter

from aiohttp import web

from tests.support.platforms.stand_in import BROKEN, KEY, StandIn, iso


def _global_id(kind, number):
    return base64.b64encode(f"{kind}:{number}".encode()).decode()


class Phoenix(StandIn):
    type = "phoenix"
    environment = (("PHOENIX_API_KEY", KEY),)
    header = ("Authorization", f"Bearer {KEY}")

    def id_of(self, number):
        return _global_id("Experiment", number)

    def routes(self):
        return {
            "GET /v1/datasets": self._datasets,
            "GET /v1/datasets/([^/]+)": lambda _, key: {"data": self._dataset(self._scope(key))},
            "GET /v1/datasets/([^/]+)/experiments": self._experiments,
            "GET /v1/experiments/([^/]+)": lambda _, key: {"data": self._experiment(self.experiment(key))},
            "GET /v1/experiments/([^/]+)/json": self._export,
            "GET /v1/projects/Experiment-(.+)/spans": self._spans,
        }

    def _datasets(self, query):
        names, cursor = self.page(self.scopes, query.get("cursor"), query["limit"])
        return {"data": [self._dataset(name) for name in names], "next_cursor": cursor}

    def _dataset(self, name):
        return {"id": _global_id("Dataset", self.scopes.index(name)), "name": name}

    def _scope(self, key):
        return next(name for name in self.scopes if self._dataset(name)["id"] == key)

    def _experiments(self, query, key):
        found = [self._experiment(one) for one in self.newest() if one.scope == self._scope(key)]
        data, cursor = self.page(found, query.get("cursor"), query["limit"])
        return {"data": data, "next_cursor": cursor}

    def _experiment(self, one):
        return {
            "id": one.id,
            "dataset_id": self._dataset(one.scope)["id"],
            "name": one.name,
            "metadata": one.metadata,
            "project_name": f"Experiment-{one.id}",
            "created_at": iso(one.start),
            "missing_run_count": sum(not row.ended for row in one.rows),
        }

    def _export(self, _, key):
        seen, export = Counter(), []
        for row in (row for row in self.experiment(key).attempts() if row.ended):
            seen[row.n] += 1
            export.append(
                {
                    "example_id": _global_id("DatasetExample", row.n),
                    "repetition_number": seen[row.n],
                    "input": row.input,
                    "reference_output": row.expected,
                    "output": row.output,
                    "error": row.error,
                    "latency_ms": 2000.0,
                    "end_time": iso(row.start + 2),
                    "trace_id": f"{row.number:032x}",
                    "prompt_token_count": None,
                    "completion_token_count": None,
                    "annotations": [_annotation(row, *score) for score in row.scores.items()],
                }
            )
        if not export:
            raise web.HTTPNotFound(text="Experiment has no runs")
        return export + export[-1:] * self.repeats_rows

    def _spans(self, query, key):
        wanted = [
            row for row in self.experiment(key).rows if f"{row.number:032x}" in query.getall("trace_id")
        ]
        data, cursor = self.page(
            [one for row in wanted for one in _trace(row)], query.get("cursor"), query["limit"]
        )
        return {"data": data, "next_cursor": cursor}


def _annotation(row, name, value):
    return {
        "name": name,
        "label": None if value == BROKEN or type(value) is float else str(value),
        "score": None if isinstance(value, str) else float(value),
        "explanation": None,
        "error": value if value == BROKEN else None,
        "end_time": iso(row.start + 3),
    }


def _trace(row):
    def span(name, kind, start, attributes):
        return {
            "name": name,
            "context": {"trace_id": f"{row.number:032x}", "span_id": f"{name}-{row.number}"},
            "span_kind": kind,
            "parent_id": None if kind == "CHAIN" else f"task-{row.number}",
            "start_time": iso(row.start + start),
            "end_time": iso(row.start + start + 1),
            "status_code": "OK",
            "attributes": attributes,
        }

    usage = {"llm.token_count.prompt": 30, "llm.token_count.completion": 10, "llm.model_name": "tiny"}
    steps = [
        span("chat", "LLM", 1, {**usage, "llm.output_messages.0.message.content": "Done"}),
        span("add", "TOOL", 0, {"input.value": f'{{"n": {row.n}}}', "output.value": "ok"}),
    ]
    return [*([] if row.error else steps), span("task", "CHAIN", 0, {})]
