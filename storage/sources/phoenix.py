"""Reads experiments from an Arize Phoenix server."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from storage.formats.common.traces import token_count
from storage.sources.common import checks, records, spans
from storage.sources.common.access import bearer
from storage.sources.common.platform import Download, PlatformSource, batches, listed, names_of
from storage.sources.common.records import Record, decoded, grouped, seconds
from storage.sources.common.server import MissingError, PlatformServer
from storage.sources.http import Client
from storage.sources.source import SourceRun

_T = TypeVar("_T")
_KINDS = {"LLM": "model", "TOOL": "tool", "RETRIEVER": "retrieval", "EVALUATOR": spans.SCORER}


class _Reply(Struct, Generic[_T]):
    data: _T
    next_cursor: str | None = None


class _Dataset(Struct):
    id: str
    name: str


class _Experiment(Struct):
    id: str
    dataset_id: str
    created_at: datetime
    missing_run_count: int
    name: str | None = None
    metadata: dict[str, Any] = {}
    project_name: str | None = None


class _Annotation(Struct):
    name: str
    label: str | None = None
    score: float | None = None
    explanation: str | None = None
    error: str | None = None
    end_time: datetime | None = None


class _Row(Struct):
    example_id: str
    repetition_number: int = 1
    input: Any = None
    reference_output: Any = None
    output: Any = None
    error: str | None = None
    latency_ms: float | None = None
    end_time: datetime | None = None
    trace_id: str | None = None
    prompt_token_count: int | None = None
    completion_token_count: int | None = None
    annotations: list[_Annotation] = []


class _SpanIds(Struct):
    trace_id: str
    span_id: str


class _Span(Struct):
    context: _SpanIds
    name: str = ""
    span_kind: str = ""
    parent_id: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    status_code: str = ""
    status_message: str = ""
    attributes: dict[str, Any] = {}


class _Server(PlatformServer):
    platform = "Phoenix"
    expected_server = "the address of a Phoenix server"
    credential_variables = "PHOENIX_API_KEY"
    url_variables = ("PHOENIX_ENDPOINT", "PHOENIX_COLLECTOR_ENDPOINT")
    api_paths = ("/v1/traces", "/v1")

    def credentials(self, env: Mapping[str, str]) -> dict[str, str]:
        return bearer(env, "PHOENIX_API_KEY")


class PhoenixSource(PlatformSource[_Experiment]):
    server_type = _Server
    scope_key = "datasets"
    # This is "Experiment:" and a number, in Base64.
    id_pattern = re.compile(r"RXhwZXJpbWVudD[A-Za-z0-9]{2,30}={0,2}")

    async def newest(self, client: Client, limit: int) -> list[SourceRun]:
        runs: list[SourceRun] = []
        for key, name in self.chosen(await _datasets(client)).items():
            route, enough = f"/v1/datasets/{quote(key, '=')}/experiments", len(runs) + limit
            query, shape = [("limit", str(min(limit, 500)))], _Reply[list[_Experiment]]
            async for page in client.get_pages(route, query, shape, "cursor", lambda page: page.next_cursor):
                runs += [_listed(one, name) for one in page.data]
                if len(runs) >= enough:
                    break
        return runs

    async def find(self, client: Client, run_id: str) -> tuple[SourceRun, _Experiment] | None:
        try:
            found = (await client.get(f"/v1/experiments/{run_id}", (), _Reply[_Experiment])).data
            route = f"/v1/datasets/{quote(found.dataset_id, '=')}"
            name = (await client.get(route, (), _Reply[_Dataset])).data.name
        except MissingError:
            return None
        return (_listed(found, name), found) if self.in_scope(name) else None

    async def activity(self, client: Client, experiment: _Experiment) -> tuple[list[Any], float]:
        # Nothing smaller than the export counts the annotations.
        rows = await _rows(client, experiment)
        ends = [end for row in rows for end in (row.end_time, *(one.end_time for one in row.annotations))]
        parts = [(row.example_id, row.end_time, row.error, row.annotations) for row in rows]
        return msgspec.to_builtins(parts), max(map(seconds, ends), default=0)

    async def download(self, client: Client, run: SourceRun, experiment: _Experiment) -> Download:
        rows = await _rows(client, experiment)
        traces = await _traces(client, experiment, [row.trace_id for row in rows if row.trace_id])
        link = f"{self.server.url}/datasets/{experiment.dataset_id}/compare?experimentId={experiment.id}"
        items = await asyncio.to_thread(
            lambda: [self._item(row, traces.get(row.trace_id or "", [])) for row in rows]
        )
        labels = records.labels_of(names_of(run), link, experiment.metadata)
        return Download(labels, items, experiment.missing_run_count <= 0)

    def _item(self, row: _Row, trace: list[_Span]) -> Record:
        steps = spans.own_steps(map(_span, trace))
        usage = spans.usage_fields(steps)
        results = (
            checks.labelled(one.name, one.label, one.score, one.explanation)
            if one.error is None
            else checks.broken(one.name, one.error)
            for one in row.annotations
        )
        return {
            "id": row.example_id,
            "input": row.input,
            "output": row.output,
            "expected": row.reference_output or None,
            "error": None if row.error is None else records.failure(row.error),
            "duration_s": None if row.latency_ms is None else row.latency_ms / 1000,
            "checks": list(results),
            "link": row.trace_id and f"{self.server.url}/redirects/traces/{quote(row.trace_id, '')}",
            **spans.step_fields(steps),
            **usage,
            "tokens": usage["tokens"]
            or (row.prompt_token_count or 0) + (row.completion_token_count or 0)
            or None,
        }


def _listed(experiment: _Experiment, dataset: str) -> SourceRun:
    return listed(experiment.id, experiment.name, seconds(experiment.created_at), dataset, dataset)


async def _datasets(client: Client) -> dict[str, str]:
    shape = _Reply[list[_Dataset]]
    pages = client.get_pages(
        "/v1/datasets", [("limit", "100")], shape, "cursor", lambda page: page.next_cursor
    )
    return {one.id: one.name async for page in pages for one in page.data}


async def _rows(client: Client, experiment: _Experiment) -> list[_Row]:
    try:
        rows = await client.get(f"/v1/experiments/{quote(experiment.id, '=')}/json", (), list[_Row])
    except MissingError:
        # This is the answer for an experiment with no runs.
        return []
    for row in rows:
        row.annotations.sort(key=lambda one: one.name)
    return list({(row.example_id, row.repetition_number): row for row in rows}.values())


async def _traces(client: Client, experiment: _Experiment, ids: list[str]) -> dict[str, list[_Span]]:
    found: list[_Span] = []
    route, shape = f"/v1/projects/{quote(experiment.project_name or '', '')}/spans", _Reply[list[_Span]]
    # The project that holds the traces can be deleted by itself.
    with suppress(MissingError):
        for batch in batches(ids if experiment.project_name else []):
            query = [("limit", "1000"), *(("trace_id", one) for one in batch)]
            async for page in client.get_pages(route, query, shape, "cursor", lambda page: page.next_cursor):
                found += page.data
    return grouped((span.context.trace_id, span) for span in found)


def _span(span: _Span) -> spans.Span:
    """Read a span by OpenInference's conventions. Its attributes are flat."""
    value = span.attributes.get
    documents: list[Any] = []
    while (text := value(f"retrieval.documents.{len(documents)}.document.content")) is not None:
        documents.append(text)
    return spans.Span(
        span.context.span_id,
        span.parent_id,
        _KINDS.get(span.span_kind),
        span.name,
        seconds(span.start_time),
        seconds(span.end_time),
        decoded(value("input.value")),
        documents or value("llm.output_messages.0.message.content") or decoded(value("output.value")),
        span.status_code == "ERROR" and (span.status_message or True),
        str(value("llm.model_name") or "") or None,
        *(token_count(value(f"llm.token_count.{part}")) for part in ("prompt", "completion", "total")),
    )
