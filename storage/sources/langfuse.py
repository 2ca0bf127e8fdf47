"""Reads the experiments of the Langfuse project that the keys belong to."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote

from msgspec import Struct

from storage.sources.common import checks, records, spans
from storage.sources.common.access import basic, header_value
from storage.sources.common.platform import Download, PlatformSource, batches, listed, names_of
from storage.sources.common.records import Record, decoded, grouped, seconds
from storage.sources.common.server import PlatformServer
from storage.sources.http import Client
from storage.sources.source import SourceRun

_T = TypeVar("_T")
_API = "/api/public"
_LISTED_FOR = timedelta(days=365)
# Counts cover only the time that is asked for, so one experiment is asked for from before there were any.
_EVER = ("fromStartTime", "2023-01-01T00:00:00Z")
_SCORES_IN_AN_ITEM = 50
_KINDS = {"GENERATION": "model", "TOOL": "tool", "RETRIEVER": "retrieval", "EVALUATOR": spans.SCORER}


class _Meta(Struct, frozen=True, rename="camel"):
    cursor: str | None = None
    page: int = 0
    total_pages: int = 0


class _Page(Struct, Generic[_T]):
    data: list[_T]
    meta: _Meta = _Meta()


class _Named(Struct):
    id: str
    name: str


class _Experiment(_Named, rename="camel"):
    end_time: datetime
    item_count: int
    dataset_id: str | None = None
    metadata: dict[str, Any] | None = None


class _Subject(Struct):
    kind: str
    id: str


class _Score(_Named, rename="camel"):
    data_type: str
    value: Any = None
    comment: str | None = None
    updated_at: datetime | None = None
    subject: _Subject | None = None


class _Item(Struct, rename="camel"):
    id: str
    trace_id: str
    experiment_item_id: str
    start_time: datetime
    level: str
    end_time: datetime | None = None
    input: Any = None
    output: Any = None
    expected_output: Any = None
    experiment_item_metadata: Any = None
    scores: list[_Score] | None = None


class _Observation(Struct, rename="camel"):
    id: str
    type: str
    start_time: datetime
    trace_id: str | None = None
    end_time: datetime | None = None
    parent_observation_id: str | None = None
    name: str | None = None
    level: str | None = None
    status_message: str | None = None
    input: Any = None
    output: Any = None
    provided_model_name: str | None = None
    usage_details: dict[str, float] | None = None
    total_cost: float | None = None


class _Found(NamedTuple):
    experiment: _Experiment
    project_url: str


class _Server(PlatformServer):
    platform = "Langfuse"
    expected_server = f"the address of a Langfuse server that has {_API}/experiments"
    credential_variables = "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY"
    url_variables = ("LANGFUSE_BASE_URL", "LANGFUSE_HOST")
    api_paths = (_API,)

    def credentials(self, env: Mapping[str, str]) -> dict[str, str]:
        keys = header_value(env, "LANGFUSE_PUBLIC_KEY"), header_value(env, "LANGFUSE_SECRET_KEY")
        return basic(*keys) if all(keys) else {}


class LangfuseSource(PlatformSource[_Found]):
    server_type = _Server
    scope_key = "datasets"
    # A comma would make it a list of ids.
    id_pattern = re.compile(r"[^,\x00-\x1f]{1,300}")

    async def newest(self, client: Client, limit: int) -> list[SourceRun]:
        project, datasets = await self._project(client), await _datasets(client)
        since = datetime.now(UTC) - _LISTED_FOR
        query = [("fromStartTime", f"{since:%Y-%m-%dT%H:%M:%SZ}"), ("limit", str(min(limit, 100)))]
        if self.scope:
            query.append(("datasetId", ",".join(self.chosen(datasets))))
        found = await _all(client, "/experiments", query, _Page[_Experiment], limit)
        return [_listed(one, project, datasets) for one in found]

    async def find(self, client: Client, run_id: str) -> tuple[SourceRun, _Found] | None:
        query = [_EVER, ("id", run_id), ("fields", "core,metadata")]
        found = await _all(client, "/experiments", query, _Page[_Experiment])
        if not (experiment := next((one for one in found if one.id == run_id), None)):
            return None
        project = await self._project(client)
        run = _listed(experiment, project, await _datasets(client) if experiment.dataset_id else {})
        if not self.in_scope(run.dataset):
            return None
        return run, _Found(experiment, f"{self.server.url}/project/{quote(project.id, '')}")

    async def activity(self, client: Client, found: _Found) -> tuple[list[Any], float]:
        items = await _items(client, found.experiment, "core,scores")
        parts = [
            (item.id, item.level, seconds(item.end_time), [(one.id, one.value) for one in item.scores or ()])
            for item in items
        ]
        return parts, max((seconds(one.updated_at) for item in items for one in item.scores or ()), default=0)

    async def download(self, client: Client, run: SourceRun, found: _Found) -> Download:
        experiment, url = found
        ended = [
            one for one in await _items(client, experiment, "core,io,itemMetadata,scores") if one.end_time
        ]
        items: list[Record] = []
        for batch in batches(ended):
            traces = await _traces(client, batch)
            items += await asyncio.to_thread(self._records, batch, traces, url)
        link = f"{url}/experiments/results?baseline={quote(experiment.id, '')}"
        labels = records.labels_of(names_of(run), link, experiment.metadata or {})
        return Download(labels, items, len(items) >= experiment.item_count)

    async def _project(self, client: Client) -> _Named:
        if projects := (await client.get(f"{_API}/projects", (), _Page[_Named])).data:
            return projects[0]
        raise self.server.down_error(f"has no project for these keys. Check {_Server.credential_variables}.")

    def _records(
        self, items: Sequence[_Item], traces: Mapping[str, list[_Observation]], url: str
    ) -> list[Record]:
        return [self._record(item, traces.get(item.trace_id, []), url) for item in items]

    def _record(self, item: _Item, trace: list[_Observation], url: str) -> Record:
        # A text or a correction is a remark, and judges nothing.
        scores = [one for one in item.scores or () if one.data_type not in ("TEXT", "CORRECTION")]
        results = [checks.result(one.name, one.value, one.comment) for one in scores]
        # An evaluator that raises leaves no score, only its observation.
        results += [
            checks.broken(one.name, one.status_message)
            for one in trace
            if one.type == "EVALUATOR" and one.level == "ERROR" and one.name
            if all(score.name != one.name for score in scores)
        ]
        error = None if item.level in ("DEBUG", "DEFAULT", "WARNING") else records.unknown_status(item.level)
        if item.level == "ERROR":
            error = records.failure(next((one.status_message for one in trace if one.id == item.id), None))
        steps = spans.own_steps(map(_span, trace), item.id)
        return {
            "id": item.experiment_item_id,
            "input": decoded(item.input),
            "output": decoded(item.output),
            "expected": decoded(item.expected_output),
            "error": error,
            "duration_s": round(max(seconds(item.end_time) - seconds(item.start_time), 0), 6),
            "tags": records.tags(item.experiment_item_metadata),
            "checks": results,
            "link": f"{url}/traces/{quote(item.trace_id, '')}",
            **spans.step_fields(steps),
            **spans.usage_fields(steps),
        }


def _listed(experiment: _Experiment, project: _Named, datasets: Mapping[str, str]) -> SourceRun:
    dataset = experiment.dataset_id and datasets.get(experiment.dataset_id, experiment.dataset_id)
    return listed(experiment.id, experiment.name, seconds(experiment.end_time), project.name, dataset)


async def _all(
    client: Client, route: str, query: list[tuple[str, str]], shape: type[_Page[_T]], enough: int = 0
) -> list[_T]:
    rows: list[_T] = []
    async for page in client.get_pages(_API + route, query, shape, "cursor", lambda page: page.meta.cursor):
        rows += page.data
        if 0 < enough <= len(rows):
            break
    return rows


async def _datasets(client: Client) -> dict[str, str]:
    """Return the names by id. No route gives a dataset for its id."""

    def next_page(page: _Page[_Named]) -> str | None:
        return str(page.meta.page + 1) if page.meta.page < page.meta.total_pages else None

    pages = client.get_pages(f"{_API}/v2/datasets", [("limit", "100")], _Page[_Named], "page", next_page)
    return {one.id: one.name async for page in pages for one in page.data}


async def _items(client: Client, experiment: _Experiment, fields: str) -> list[_Item]:
    query = [_EVER, ("experimentId", experiment.id), ("fields", fields), ("limit", "100")]
    found = await _all(client, "/experiment-items", query, _Page[_Item])
    items = {(one.trace_id, one.id): one for one in found}.values()
    for item in items:
        scores = item.scores or []
        if len(scores) >= _SCORES_IN_AN_ITEM:
            query = [("traceId", item.trace_id), ("fields", "details,subject"), ("limit", "100")]
            of_trace = await _all(client, "/v3/scores", query, _Page[_Score])
            scores += [one for one in of_trace if one.subject and one.subject.id in (item.id, item.trace_id)]
        item.scores = sorted({one.id: one for one in scores}.values(), key=lambda one: one.id)
    return sorted(items, key=lambda one: (seconds(one.start_time), one.id))


async def _traces(client: Client, items: Sequence[_Item]) -> dict[str, list[_Observation]]:
    ids = [item.trace_id for item in items]
    conditions = [{"type": "stringOptions", "column": "traceId", "operator": "any of", "value": ids}]
    query = [("filter", json.dumps(conditions)), ("fields", "basic,io,model,usage"), ("limit", "200")]
    found = await _all(client, "/v2/observations", query, _Page[_Observation])
    return grouped((one.trace_id or "", one) for one in sorted(found, key=lambda one: one.id))


def _span(one: _Observation) -> spans.Span:
    usage = one.usage_details or {}
    # Cached and reasoning tokens have keys of their own, such as `input_cached_tokens`.
    used, made = (sum(n for key, n in usage.items() if key.startswith(part)) for part in ("input", "output"))
    return spans.Span(
        one.id,
        one.parent_observation_id,
        _KINDS.get(one.type),
        one.name,
        seconds(one.start_time),
        seconds(one.end_time),
        decoded(one.input),
        decoded(one.output),
        one.level == "ERROR" and (one.status_message or True),
        one.provided_model_name,
        used,
        made,
        usage.get("total"),
        one.total_cost,
    )
