"""Reads experiments from LangSmith. Its API calls an experiment a session."""

import asyncio
import sys
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from msgspec import Struct
from yarl import URL

from storage.sources.common import checks, records, spans
from storage.sources.common.access import header_value
from storage.sources.common.platform import UUID, Download, PlatformSource, listed, names_of
from storage.sources.common.records import Record, grouped, seconds
from storage.sources.common.server import MissingError, PlatformServer
from storage.sources.http import Client
from storage.sources.source import SourceRun

_T = TypeVar("_T")
_PAGE = 100
_DAY_S = 86_400
_KINDS = {"LLM": "model", "TOOL": "tool", "RETRIEVER": "retrieval"}
# A run comes with only the fields that are selected.
_STATE = ["ID", "STATUS", "END_TIME", "FEEDBACK_STATS"]
_CONTENT = [
    *("ID", "TRACE_ID", "NAME", "RUN_TYPE", "STATUS", "START_TIME", "END_TIME", "ERROR", "OUTPUTS"),
    *("METADATA", "PROMPT_TOKENS", "COMPLETION_TOKENS", "TOTAL_TOKENS", "TOTAL_COST"),
]


class _Page(Struct, Generic[_T]):
    items: list[_T]
    next_cursor: str | None = None


class _Dataset(Struct):
    id: str
    name: str


class _Expected(Struct):
    expected_run_count: int = 0


class _Session(Struct):
    id: str
    tenant_id: str
    start_time: datetime
    name: str | None = None
    reference_dataset_id: str | None = None
    extra: dict[str, Any] | None = None
    experiment_progress: _Expected | None = None


class _Feedback(Struct):
    avg: float | None = None
    errors: int | None = None
    values: dict[str, int] | None = None
    comments: list[str | None] | None = None


class _Run(Struct):
    id: str
    trace_id: str | None = None
    parent_run_ids: list[str] | None = None
    name: str | None = None
    run_type: str | None = None
    status: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    error: str | None = None
    inputs: Any = None
    outputs: Any = None
    metadata: dict[str, Any] | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    total_cost: float | None = None
    feedback_stats: dict[str, _Feedback] | None = None


class _Example(Struct):
    id: str
    inputs: Any = None
    outputs: Any = None
    metadata: Any = None
    runs: list[_Run] | None = None


class _Server(PlatformServer):
    platform = "LangSmith"
    expected_server = "LangSmith's API, of version 0.16 or later if it is self-hosted"
    credential_variables = "LANGSMITH_API_KEY, and LANGSMITH_WORKSPACE_ID if the key has several workspaces"
    url_variables = ("LANGSMITH_ENDPOINT", "LANGCHAIN_ENDPOINT")
    api_paths = ("/api/v1", "/api")

    def credentials(self, env: Mapping[str, str]) -> dict[str, str]:
        headers = {
            "X-API-Key": header_value(env, "LANGSMITH_API_KEY", "LANGCHAIN_API_KEY"),
            "X-Tenant-Id": header_value(env, "LANGSMITH_WORKSPACE_ID", "LANGCHAIN_WORKSPACE_ID"),
        }
        return {name: value for name, value in headers.items() if value}

    @property
    def app_url(self) -> str:
        """The address of its pages. In the cloud it is that of the API without `api.`."""
        in_cloud = (URL(self.url).host or "").endswith("api.smith.langchain.com")
        return self.url.replace("api.smith.", "smith.", 1) if in_cloud else self.url


class LangSmithSource(PlatformSource[_Session]):
    server: _Server
    server_type = _Server
    scope_key = "datasets"
    id_pattern = UUID

    async def newest(self, client: Client, limit: int) -> list[SourceRun]:
        datasets = await _by_offset(client, "/api/v1/datasets", {}, list[_Dataset])
        runs = []
        for key, name in self.chosen({one.id: one.name for one in datasets}).items():
            query = {"reference_dataset": key, "sort_by": "start_time", "sort_by_desc": "true"}
            sessions = await _by_offset(client, "/api/v1/sessions", query, list[_Session], limit)
            runs += [_listed(session, name) for session in sessions]
        return runs

    async def find(self, client: Client, run_id: str) -> tuple[SourceRun, _Session] | None:
        try:
            session = await client.get(f"/api/v1/sessions/{run_id}", [("include_stats", "true")], _Session)
            if not session.reference_dataset_id:
                return None
            route = f"/api/v1/datasets/{quote(session.reference_dataset_id, '')}"
            name = (await client.get(route, (), _Dataset)).name
        except MissingError:
            return None
        return (_listed(session, name), session) if self.in_scope(name) else None

    async def activity(self, client: Client, session: _Session) -> tuple[list[Any], float]:
        roots = await _runs(client, session, _STATE, is_root=True)
        parts = [(run.id, run.status, seconds(run.end_time), _results(run)) for run in roots]
        return parts, max((seconds(run.end_time) for run in roots), default=0)

    async def download(self, client: Client, run: SourceRun, session: _Session) -> Download:
        dataset = quote(session.reference_dataset_id or "", "")
        search = {
            "experiment_ids": [session.id],
            "selects": [*_CONTENT, "FEEDBACK_STATS"],
            "page_size": _PAGE,
        }
        examples = await _all(client, f"/api/v2/datasets/{dataset}/experiment-runs", search, _Page[_Example])
        roots = {root.id: (example, root) for example in examples for root in example.runs or ()}
        ended = [roots[key] for key in sorted(roots) if _has_ended(roots[key][1])]
        below = await _runs(client, session, [*_CONTENT, "INPUTS", "PARENT_RUN_IDS"], is_root=False)
        traces = grouped((one.trace_id or "", one) for one in below)
        url = f"{self.server.app_url}/o/{session.tenant_id}"
        items = await asyncio.to_thread(
            lambda: [
                self._item(example, root, traces.get(root.trace_id or root.id, []))
                | {"link": f"{url}/projects/p/{session.id}/r/{root.id}"}
                for example, root in ended
            ]
        )
        metadata = _mapping((session.extra or {}).get("metadata"))
        git = {key: str(_mapping(metadata.get("git")).get(key) or "") for key in ("branch", "commit")}
        link = f"{url}/datasets/{dataset}/compare?selectedSessions={session.id}"
        expected = session.experiment_progress.expected_run_count if session.experiment_progress else 0
        labels = records.labels_of({**names_of(run), **git}, link, metadata)
        return Download(labels, items, len(items) >= max(expected, len(roots)))

    def _item(self, example: _Example, root: _Run, below: list[_Run]) -> Record:
        steps = spans.own_steps(map(_span, (root, *below)))
        # Whether a root has the totals of its trace depends on the server, so the model calls come first.
        has_calls = any(step.kind == "model" for step in steps)
        timed = root.start_time and root.end_time
        return {
            "id": example.id,
            "input": example.inputs,
            "output": root.outputs,
            "expected": example.outputs or None,
            "error": _error(root),
            "duration_s": round(max(seconds(root.end_time) - seconds(root.start_time), 0), 6)
            if timed
            else None,
            "tags": records.tags(example.metadata),
            "checks": _results(root),
            **spans.step_fields(steps),
            **spans.usage_fields(steps if has_calls else [_span(root)._replace(kind="model")]),
        }


def _listed(session: _Session, dataset: str) -> SourceRun:
    return listed(session.id, session.name, seconds(session.start_time), dataset, dataset)


async def _by_offset(
    client: Client, route: str, query: dict[str, str], shape: type[list[_T]], enough: int = sys.maxsize
) -> list[_T]:
    size = min(enough, _PAGE)
    found: list[_T] = []

    def next_offset(page: list[_T]) -> str | None:
        return str(len(found)) if len(page) >= size and len(found) < enough else None

    async for page in client.get_pages(
        route, [*query.items(), ("limit", str(size))], shape, "offset", next_offset
    ):
        found += page
    return found


async def _all(client: Client, route: str, search: dict[str, Any], shape: type[_Page[_T]]) -> list[_T]:
    pages = client.post_pages(route, search, shape, "cursor", lambda page: page.next_cursor)
    return [one async for page in pages for one in page.items]


async def _runs(client: Client, session: _Session, selects: list[str], *, is_root: bool) -> list[_Run]:
    # The default is the last day, and the most is 401 days.
    first = seconds(session.start_time) - 30 * _DAY_S
    last = min(first + 400 * _DAY_S, time.time() + _DAY_S)
    search = {
        "project_ids": [session.id],
        "is_root": is_root,
        "selects": selects,
        "page_size": 1000,
        "min_start_time": datetime.fromtimestamp(first, UTC).isoformat(),
        "max_start_time": datetime.fromtimestamp(last, UTC).isoformat(),
    }
    found = {run.id: run for run in await _all(client, "/api/v2/runs/query", search, _Page[_Run])}
    return [found[key] for key in sorted(found)]


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _has_ended(run: _Run) -> bool:
    return run.status.upper() != "PENDING" if run.status else bool(run.end_time or run.error)


def _error(run: _Run) -> str | None:
    status = (run.status or "SUCCESS").upper()
    if run.error or status == "ERROR":
        return records.failure(run.error)
    if status in ("INTERRUPTED", "CANCELLED"):
        return f"The run was {status.lower()}."
    return None if status in ("SUCCESS", "PENDING") else records.unknown_status(status)


def _results(run: _Run) -> list[checks.Result]:
    results = []
    for name, stats in sorted((run.feedback_stats or {}).items()):
        reason = "\n".join(sorted(filter(None, stats.comments or ()))) or None
        # An average is not the same to the last digit each time.
        score = None if stats.avg is None else round(stats.avg, 9)
        if stats.errors:
            results.append(checks.broken(name, reason))
        elif name != "note":
            labels: list[str | None] = [*sorted(stats.values or ())]
            results += [checks.labelled(name, label, score, reason) for label in labels or [None]]
    return results


def _span(run: _Run) -> spans.Span:
    kind = _KINDS.get((run.run_type or "").upper())
    return spans.Span(
        run.id,
        run.parent_run_ids[-1] if run.parent_run_ids else None,
        kind,
        run.name,
        seconds(run.start_time),
        seconds(run.end_time),
        run.inputs,
        _mapping(run.outputs).get("documents", run.outputs) if kind == "retrieval" else run.outputs,
        _error(run),
        str(_mapping(run.metadata).get("ls_model_name") or "") or None,
        run.prompt_tokens,
        run.completion_tokens,
        run.total_tokens,
        run.total_cost,
    )
