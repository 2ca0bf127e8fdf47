"""A tracking server on loopback that answers as MLflow 3.18 does. tests/live/ uses the real one."""

import itertools
import json
import re
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

_numbers = itertools.count(1)
THIS_RUN = object()


def feedback(name, value, rationale=None, *, run=THIS_RUN, error=None, **fields):
    body = {"value": value}
    if error:
        body["error"] = {"error_code": "SCORER_ERROR", "error_message": error, "stack_trace": "Traceback"}
    return _assessment(name, run, feedback=body, rationale=rationale, **fields)


def expectation(name, value, *, run=THIS_RUN):
    packed = {"serialized_value": {"serialization_format": "JSON_FORMAT", "value": json.dumps(value)}}
    return _assessment(name, run, expectation=packed if isinstance(value, list | dict) else {"value": value})


def _assessment(name, run, **fields):
    whole = {"assessment_id": f"a-{next(_numbers)}", "assessment_name": name, "valid": True, **fields}
    return {"run": run, **{key: value for key, value in whole.items() if value is not None}}


def span(span_id, parent, kind, name="step", **attributes):
    return {"span_id": span_id, "parent_span_id": parent, "name": name, "kind": kind, "values": attributes}


def trace(inputs, output="ok", assessments=(), *, error=None, name="predict", kind="UNKNOWN", **more):
    """`more`: row (the evaluation's request id; None for none), tags, state, cost, tokens, children."""
    number = next(_numbers)
    root = span("root", None, kind, name, spanInputs=inputs, **({} if error else {"spanOutputs": output}))
    root["status"] = {"code": "STATUS_CODE_ERROR", "message": error} if error else {"code": "STATUS_CODE_OK"}
    metadata = {"mlflow.traceInputs": json.dumps(inputs)[:250]}
    if "cost" in more:
        metadata["mlflow.trace.cost"] = json.dumps({"input_cost": 0.0, "total_cost": more["cost"]})
    if "tokens" in more:
        metadata["mlflow.trace.tokenUsage"] = json.dumps({"input_tokens": 1, "total_tokens": more["tokens"]})
    tags = {"mlflow.trace.spansLocation": "TRACKING_STORE", "mlflow.traceName": name, **more.get("tags", {})}
    if row := more.get("row", f"row-{number}"):
        tags["mlflow.eval.requestId"] = row
    return {
        "trace_id": f"tr-{number:032x}",
        "request_time": "2026-01-01T08:37:04.798Z",
        "execution_duration": "0.250s",
        "state": more.get("state", "ERROR" if error else "OK"),
        "trace_metadata": metadata,
        "tags": tags,
        "request_preview": json.dumps(inputs)[:1000],
        "assessments": list(assessments),
        "spans": [root, *more.get("children", ())],
    }


def _pairs(mapping):
    return [{"key": key, "value": value} for key, value in mapping.items()]


def _typed(value):
    if isinstance(value, dict):
        return {"kvlist_value": {"values": _pairs({k: _typed(v) for k, v in value.items()})} if value else {}}
    if isinstance(value, list):
        return {"array_value": {"values": [_typed(part) for part in value]} if value else {}}
    kinds = {bool: "bool_value", int: "int_value", float: "double_value", str: "string_value"}
    return {} if value is None else {kinds[type(value)]: value}


def _span_json(one, *, as_artifact):
    values = {f"mlflow.{key}": value for key, value in {"spanType": one["kind"], **one["values"]}.items()}
    fields = {key: one[key] for key in ("span_id", "parent_span_id", "name", "status") if one.get(key)}
    if as_artifact:
        return {"parent_span_id": None, **fields, "attributes": {k: json.dumps(v) for k, v in values.items()}}
    return {**fields, "attributes": _pairs({key: _typed(value) for key, value in values.items()})}


def _missing():
    body = json.dumps({"error_code": "RESOURCE_DOES_NOT_EXIST", "message": "Not found"})
    return web.HTTPNotFound(text=body, content_type="application/json")


class FakeMlflow:
    url: str

    def __init__(self):
        self.experiments = {"support-bot": "1", "private": "2"}
        self.runs, self.traces, self.spans = {}, {}, {}
        self.page_size = 3
        self.requests = []
        self.faults = []
        """Handlers that answer the next requests in the server's place; None lets one through."""

    def add_run(self, name, traces=(), status="FINISHED", *, experiment="support-bot", **more):
        """`more`: params, tags, marks (evaluation tags), dataset, and fields of the run's info."""
        number = next(_numbers)
        run_id = f"{number:032x}"
        marks = more.pop("marks", {"mlflow.runType": "genai_evaluate"})
        tags = {"mlflow.runName": name, **marks, **more.pop("tags", {})}
        self.runs[run_id] = {
            "data": {"params": _pairs(more.pop("params", {})), "tags": _pairs(tags)},
            "inputs": {"dataset_inputs": [{"dataset": {"name": more.pop("dataset", "dataset")}}]},
            "info": {
                "run_id": run_id,
                "experiment_id": self.experiments[experiment],
                "run_name": name,
                "status": status,
                "start_time": 1_700_000_000_000,
                "lifecycle_stage": "active",
                **({} if status in ("RUNNING", "SCHEDULED") else {"end_time": 1_700_000_000_000 + number}),
                **more,
            },
        }
        for one in traces:
            self.spans[one["trace_id"]] = one.pop("spans")
            for assessment in one["assessments"]:
                if run := assessment.pop("run"):
                    owner = run_id if run is THIS_RUN else run
                    assessment["metadata"] = {"mlflow.assessment.sourceRunId": owner}
        self.traces[run_id] = list(traces)
        return run_id

    async def answer(self, request):
        self.requests.append(request)
        if self.faults and (fault := self.faults.pop(0)):
            return await fault(request)
        body = await request.json() if request.method == "POST" else None
        return web.json_response(self._result(f"{request.method} {request.path}", request.query, body))

    def _result(self, route, query, body):
        match route:
            case "GET /api/2.0/mlflow/experiments/get-by-name" | "GET /api/2.0/mlflow/experiments/get":
                for name, number in self.experiments.items():
                    if name == query.get("experiment_name") or number == query.get("experiment_id"):
                        return {"experiment": {"experiment_id": number, "name": name}}
                raise _missing()
            case "GET /api/2.0/mlflow/runs/get":
                if query["run_id"] not in self.runs:
                    raise _missing()
                return {"run": self.runs[query["run_id"]]}
            case "POST /api/2.0/mlflow/runs/search":
                return self._page("runs", self._found_runs(body), body)
            case "POST /api/3.0/mlflow/traces/search":
                assert body["max_results"] <= 500
                run_id = re.fullmatch(r"attribute\.run_id = '(\w+)'", body["filter"])[1]
                return self._page("traces", self.traces[run_id], body)
            case "GET /api/3.0/mlflow/traces/batchGet":
                found = [
                    {"trace_info": {"trace_id": one}, "spans": self._spans(one, as_artifact=False)}
                    for one in query.getall("trace_ids")
                    if one in self.spans
                ]
                return {"traces": found} if found else {}
            case "GET /ajax-api/2.0/mlflow/get-trace-artifact":
                return {"spans": self._spans(query["request_id"], as_artifact=True)}
        raise web.HTTPNotFound(text="<!doctype html><title>404 Not Found</title>")

    def _spans(self, trace_id, *, as_artifact):
        return [_span_json(one, as_artifact=as_artifact) for one in self.spans[trace_id]]

    def _found_runs(self, search):
        assert search["order_by"] == ["attributes.end_time DESC"]
        pattern = r"tags\.`([\w.]+)` = '(\w+)' AND attributes\.status != '(\w+)'"
        tag, value, status = re.fullmatch(pattern, search["filter"]).groups()
        runs = [
            run
            for run in self.runs.values()
            if run["info"]["experiment_id"] in search["experiment_ids"]
            and run["info"]["lifecycle_stage"] == "active"
            and run["info"]["status"] != status
            and {"key": tag, "value": value} in run["data"]["tags"]
        ]
        return sorted(runs, key=lambda run: -run["info"].get("end_time", 0))

    def _page(self, key, rows, search):
        start = int(search.get("page_token", 0))
        end = start + min(self.page_size, search["max_results"])
        page = {key: rows[start:end], "next_page_token": str(end) if end < len(rows) else None}
        return {name: value for name, value in page.items() if value}


@asynccontextmanager
async def open_mlflow():
    fake = FakeMlflow()
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", fake.answer)
    async with TestServer(app) as server:
        fake.url = f"http://127.0.0.1:{server.port}"
        yield fake
