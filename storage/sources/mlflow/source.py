"""Lists and fetches the evaluation runs of the configured MLflow experiments."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, TypeVar

from storage.errors import NotFoundError, UnusableError, UserError
from storage.formats.common.result_file import ResultFile
from storage.sources.common.access import refuse_secrets
from storage.sources.common.records import append, start_file
from storage.sources.common.watched import WATCH_KEYS, Progress, WatchedSource
from storage.sources.http import OPTION_KEYS, Client
from storage.sources.mlflow import records, wire
from storage.sources.mlflow.scores import Scored, checks, evaluated
from storage.sources.mlflow.server import CREDENTIALS, MlflowServer
from storage.sources.options import Options
from storage.sources.source import Fetched, NotFinishedError, SourceRun
from storage.text import short_hash, shorten

_Page = TypeVar("_Page", bound=wire.Page)
_RUN_ID = re.compile(r"[0-9a-f]{32}")
# The evaluating client sets the first tag from MLflow 3.11, and the second from 3.3 to 3.10.
_EVALUATION_TAGS = {"mlflow.runType": "genai_evaluate", "mlflow.run.isEval": "true"}
_PAGE = 500
# Trace ids go in the URL, which the server limits to 4 KB.
_TRACES_AT_ONCE = 40
_STORE_LOCATIONS = ("TRACKING_STORE", "ARCHIVE_REPO")


class MlflowSource(WatchedSource):
    reports_end = True

    def __init__(self, options: Options) -> None:
        refuse_secrets(options, CREDENTIALS)
        options.allow("url", "experiments", *WATCH_KEYS, *OPTION_KEYS)
        super().__init__(options)
        self._options = options
        self._experiments = options.texts("experiments")
        self._server = MlflowServer(options, os.environ)

    async def list_finished(self, limit: int) -> list[SourceRun]:
        if limit < 1:
            return []
        runs: dict[str, SourceRun] = {}
        async with self._server.connect() as client:
            names = {await self._experiment_id(client, name): name for name in self._experiments}
            # A filter has no OR, so each tag needs its own search.
            for tag, value in _EVALUATION_TAGS.items():
                runs |= await self._newest_tagged(client, names, tag, value, limit)
        return sorted(runs.values(), key=lambda run: -run.finished_at)[:limit]

    async def progress(self, run_id: str) -> Progress:
        async with self._server.connect() as client:
            run, experiment = await self._ended_run(client, self._checked(run_id))
            traces = await _evaluated_traces(client, run)
        parts = [(one.trace.trace_id, one.trace.state, checks(one.assessments)) for one in traces]
        listed = self._listed(run, experiment)
        return Progress(listed, short_hash([run.info.status, parts], 16), listed.finished_at, client.requests)

    async def fetch(self, run_id: str, folder: Path) -> Fetched:
        run_id = self._checked(run_id)
        path = folder / f"{run_id}.jsonl"
        async with self._server.connect() as client:
            run, experiment = await self._ended_run(client, run_id)
            labels = records.labels(run, experiment, self._server.url)
            traces = await _evaluated_traces(client, run)
            if not traces and labels["status"] == "completed":
                raise UnusableError(
                    "empty",
                    f"The MLflow run {labels['name']} has no evaluated traces, and its metrics are only "
                    "averages. Name a run of mlflow.genai.evaluate.",
                )
            await asyncio.to_thread(start_file, path, labels)
            link = records.traces_url(run, self._server.url)
            for start in range(0, len(traces), _TRACES_AT_ONCE):
                batch = traces[start : start + _TRACES_AT_ONCE]
                spans = await _spans(client, [one.trace for one in batch])
                self._server.check_size(await asyncio.to_thread(_append_items, path, batch, spans, link))
        return Fetched(run_id, [ResultFile(path, path.name)], labels)

    def _checked(self, run_id: str) -> str:
        """Validate an id, which goes into a search filter."""
        if not _RUN_ID.fullmatch(run_id := run_id.strip().lower()):
            raise UserError(
                "bad_run_id",
                f"A run of the source {self._options.name} is named by MLflow's run id, "
                "32 hexadecimal digits. This id is not one.",
            )
        return run_id

    async def _newest_tagged(
        self, client: Client, names: dict[str, str], tag: str, value: str, limit: int
    ) -> dict[str, SourceRun]:
        """Return the newest ended runs with this tag, by id. `names` maps experiment ids to names."""
        runs: dict[str, SourceRun] = {}
        search = {
            "experiment_ids": list(names),
            "filter": f"tags.`{tag}` = '{value}' AND attributes.status != 'RUNNING'",
            "order_by": ["attributes.end_time DESC"],
            "max_results": min(limit, _PAGE),
        }
        async for page in _search(client, "/api/2.0/mlflow/runs/search", search, wire.RunPage):
            for run in page.runs:
                if run.info.status in records.FINAL_STATUSES and run.info.experiment_id in names:
                    runs[run.info.run_id] = self._listed(run, names[run.info.experiment_id])
            if len(runs) >= limit:
                break
        return runs

    def _listed(self, run: wire.Run, experiment: str) -> SourceRun:
        labels = records.labels(run, experiment, self._server.url)
        ended_ms = run.info.end_time or run.info.start_time
        name = labels.get("name", run.info.run_id)
        return SourceRun(run.info.run_id, name, ended_ms / 1000, labels.get("project"), labels.get("dataset"))

    async def _experiment_id(self, client: Client, name: str) -> str:
        route = "/api/2.0/mlflow/experiments/get-by-name"
        try:
            found = (await client.get(route, [("experiment_name", name)], wire.OneExperiment)).experiment
            if found.lifecycle_stage == "active":
                return found.experiment_id
        except NotFoundError:
            pass
        raise NotFoundError(
            "unknown_experiment",
            f"{self._server.url} has no experiment “{shorten(name, 80)}”. "
            f"Create it, or correct {self._options.key('experiments')}.",
        )

    async def _ended_run(self, client: Client, run_id: str) -> tuple[wire.Run, str]:
        """Return an ended run and its experiment's name.

        A run of an experiment that is not configured is reported as unknown, even if the credentials can read
        it.
        """
        unknown = NotFoundError(
            "unknown_run",
            f"The source {self._options.name} has no run {run_id}. "
            f"Check the id, and that its experiment is in {self._options.key('experiments')}.",
        )
        try:
            run = (await client.get("/api/2.0/mlflow/runs/get", [("run_id", run_id)], wire.OneRun)).run
            query = [("experiment_id", run.info.experiment_id)]
            found = await client.get("/api/2.0/mlflow/experiments/get", query, wire.OneExperiment)
        except NotFoundError:
            raise unknown from None
        if found.experiment.name not in self._experiments or run.info.lifecycle_stage != "active":
            raise unknown
        if run.info.status not in records.FINAL_STATUSES:
            raise NotFinishedError(
                "not_finished", f"The MLflow run {run_id} has not ended. Wait until it has."
            )
        return run, found.experiment.name


def _search(client: Client, route: str, search: dict[str, Any], shape: type[_Page]) -> AsyncIterator[_Page]:
    return client.post_pages(route, search, shape, "page_token", lambda page: page.next_page_token)


async def _evaluated_traces(client: Client, run: wire.Run) -> list[Scored]:
    location = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": run.info.experiment_id}}
    search = {
        "locations": [location],
        "filter": f"attribute.run_id = '{run.info.run_id}'",
        "max_results": _PAGE,
    }
    # Paging is by position, so a trace that arrives meanwhile makes another appear twice.
    traces = {
        trace.trace_id: trace
        async for page in _search(client, "/api/3.0/mlflow/traces/search", search, wire.TracePage)
        for trace in page.traces
    }
    return await asyncio.to_thread(evaluated, list(traces.values()), run.info.run_id)


async def _spans(client: Client, traces: list[wire.TraceInfo]) -> dict[str, list[wire.Span]]:
    """Fetch the traces' spans. A search gives only the start of each input, so long ones look the same."""
    spans: dict[str, list[wire.Span]] = {}
    stored = [t.trace_id for t in traces if t.tags.get("mlflow.trace.spansLocation") in _STORE_LOCATIONS]
    if stored:
        query = [("trace_ids", trace_id) for trace_id in stored]
        answer = await client.get("/api/3.0/mlflow/traces/batchGet", query, wire.Traces)
        spans = {trace.trace_info.trace_id: trace.spans for trace in answer.traces}
    for trace in traces:
        if trace.trace_id not in stored:
            route = "/ajax-api/2.0/mlflow/get-trace-artifact"
            spans[trace.trace_id] = (
                await client.get(route, [("request_id", trace.trace_id)], wire.Spans)
            ).spans
        if not spans.get(trace.trace_id):
            raise NotFinishedError(
                "not_finished",
                f"MLflow does not have all of the trace {shorten(trace.trace_id, 40)} yet. "
                "If this persists, delete the trace.",
            )
    return spans


def _append_items(path: Path, batch: list[Scored], spans: dict[str, list[wire.Span]], link: str) -> int:
    return append(path, [records.item(one, spans[one.trace.trace_id], link) for one in batch])
