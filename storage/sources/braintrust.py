"""Reads experiments from Braintrust. Their rows are read as an export's are."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct, field

from storage.formats.common.secret_filter import without_secrets
from storage.formats.common.traces import token_count
from storage.formats.evals import braintrust
from storage.formats.evals.document import Document
from storage.sources.common import checks, records, spans
from storage.sources.common.access import bearer
from storage.sources.common.platform import UUID, Download, PlatformSource, batches, listed, names_of
from storage.sources.common.records import Record, grouped, seconds
from storage.sources.common.server import PlatformServer
from storage.sources.http import Client
from storage.sources.source import SourceRun

_T = TypeVar("_T")
_PAGE = 100
_KINDS = {"llm": "model", "tool": "tool", "score": spans.SCORER, "classifier": spans.SCORER}


class _List(Struct, Generic[_T]):
    objects: list[_T]


class _Named(Struct):
    id: str
    name: str


class _Repository(Struct):
    branch: str | None = None
    commit: str | None = None


class _Experiment(_Named):
    project_id: str
    created: datetime | None = None
    deleted_at: datetime | None = None
    dataset_id: str | None = None
    repo_info: _Repository | None = None
    metadata: dict[str, Any] | None = None


class _Links(Struct):
    project_url: str
    experiment_url: str


class _Event(Struct):
    """A span. It has the fields that the reader of exports needs."""

    id: str
    span_id: str
    root_span_id: str
    created: datetime
    version: str = field(name="_xact_id")
    span_parents: list[str] | None = None
    is_root: bool | None = None
    span_attributes: dict[str, Any] | None = None
    input: Any = None
    output: Any = None
    expected: Any = None
    error: Any = None
    scores: dict[str, Any] | None = None
    metrics: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    tags: list[str] | None = None
    origin: dict[str, Any] | None = None

    def metric(self, name: str) -> float | None:
        value = (self.metrics or {}).get(name)
        return value if isinstance(value, int | float) else None


class _Events(Struct):
    events: list[_Event]
    cursor: str | None = None


class _Server(PlatformServer):
    platform = "Braintrust"
    expected_server = "Braintrust's API, or that of your data plane"
    credential_variables = "BRAINTRUST_API_KEY"
    url_variables = ("BRAINTRUST_API_URL",)
    api_paths = ("/v1",)

    def credentials(self, env: Mapping[str, str]) -> dict[str, str]:
        return bearer(env, "BRAINTRUST_API_KEY")


class BraintrustSource(PlatformSource[_Experiment]):
    server_type = _Server
    scope_key = "projects"
    always_higher = True
    id_pattern = UUID

    async def newest(self, client: Client, limit: int) -> list[SourceRun]:
        if self.scope:
            projects = self.chosen(await _names(client, "project", self.scope, by="project_name"))
            found = [one for key in projects for one in await _experiments(client, limit, project_id=key)]
        else:
            found = await _experiments(client, limit)
            projects = await _names(client, "project", [one.project_id for one in found])
        datasets = await _names(client, "dataset", [one.dataset_id or "" for one in found])
        return [
            _listed(one, projects[one.project_id], datasets)
            for one in found
            if one.project_id in projects and not one.deleted_at
        ]

    async def find(self, client: Client, run_id: str) -> tuple[SourceRun, _Experiment] | None:
        # The route of a single experiment answers for an unknown id as it does for a bad request or key.
        found = (await client.get("/v1/experiment", [("ids", run_id)], _List[_Experiment])).objects
        if not (experiment := next((one for one in found if one.id == run_id and not one.deleted_at), None)):
            return None
        project = (await _names(client, "project", [experiment.project_id])).get(experiment.project_id, "")
        if not project or not self.in_scope(project):
            return None
        datasets = await _names(client, "dataset", [experiment.dataset_id or ""])
        return _listed(experiment, project, datasets), experiment

    async def activity(self, client: Client, experiment: _Experiment) -> tuple[list[Any], float]:
        # The trace that was written to last comes first, and every write has a higher id.
        events = (await client.get(f"/v1/experiment/{experiment.id}/fetch", [("limit", "1")], _Events)).events
        times = [max(seconds(event.created), event.metric("end") or 0) for event in events]
        return sorted({event.version for event in events}), max(times, default=0)

    async def download(self, client: Client, run: SourceRun, experiment: _Experiment) -> Download:
        route = f"/v1/experiment/{experiment.id}"
        events: dict[str, _Event] = {}
        async for page in client.post_pages(
            f"{route}/fetch",
            {"limit": _PAGE},
            _Events,
            "cursor",
            lambda one: one.cursor if one.events else None,
        ):
            for event in page.events:
                # A later page can repeat an older version of a span.
                events.setdefault(event.id, event)
        in_order = sorted(events.values(), key=lambda event: (seconds(event.created), event.id))
        traces = grouped((event.root_span_id, event) for event in in_order).values()
        links = await client.get(f"{route}/summarize", (), _Links)
        app = _as_link(links.project_url.rpartition("/p/")[0])
        link = f"{app}/object?object_type=experiment&object_id={experiment.id}&id="
        items = await asyncio.to_thread(lambda: [self._item(trace, link) for trace in traces])
        git = msgspec.structs.asdict(experiment.repo_info or _Repository())
        labels = records.labels_of(
            names_of(run) | git, _as_link(links.experiment_url), experiment.metadata or {}
        )
        return Download(labels, [item for item in items if item], all(items))

    def _item(self, trace: list[_Event], link: str) -> Record | None:
        """Convert a trace, unless it is still being written."""
        root = next(
            (one for one in trace if one.is_root or (one.is_root is None and not one.span_parents)), None
        )
        if not root or (root.metric("start") and not root.metric("end") and not root.error):
            return None
        rows = [msgspec.to_builtins(one) | {"metadata": without_secrets(one.metadata)} for one in trace]
        (item,) = braintrust.read(Document({}, rows))[0].items
        steps = spans.own_steps(map(_span, trace))
        usage = spans.usage_fields(steps)
        # Whether 1 and 0 are verdicts depends on the whole experiment, of which the reader saw one item.
        results = [checks.Result(one.name, None, one.score, one.reason) for one in item.checks]
        return {
            **{
                key: getattr(item, key)
                for key in ("id", "input", "output", "expected", "duration_s", "cached")
            },
            "error": records.failure(root.error) if root.error else None,
            "tags": item.tags,
            "checks": results,
            "link": link + quote(root.id, ""),
            **spans.step_fields(steps),
            **usage,
            # A job can log these on any span, and then has no model calls to add up.
            **{
                name: getattr(item, name)
                for name in ("tokens", "cost")
                if not any(getattr(step, name) for step in steps)
            },
        }


def _listed(experiment: _Experiment, project: str, datasets: Mapping[str, str]) -> SourceRun:
    dataset = experiment.dataset_id and datasets.get(experiment.dataset_id, experiment.dataset_id)
    return listed(experiment.id, experiment.name, seconds(experiment.created), project, dataset)


async def _experiments(client: Client, limit: int, **filters: str) -> list[_Experiment]:
    size = min(limit, _PAGE)
    found: list[_Experiment] = []

    def last_id(page: _List[_Experiment]) -> str | None:
        return page.objects[-1].id if len(page.objects) >= size and len(found) < limit else None

    query = [*filters.items(), ("limit", str(size))]
    async for page in client.get_pages(
        "/v1/experiment", query, _List[_Experiment], "starting_after", last_id
    ):
        found += page.objects
    return found


async def _names(client: Client, kind: str, keys: Sequence[str], by: str = "ids") -> dict[str, str]:
    """Return the names by id. A request takes many ids, or one name."""
    return {
        one.id: one.name
        for batch in batches(sorted(set(keys) - {""}), 50 if by == "ids" else 1)
        for one in (await client.get(f"/v1/{kind}", [(by, key) for key in batch], _List[_Named])).objects
    }


def _as_link(url: str) -> str:
    """Escape the spaces and the like that the names in an address may have."""
    return quote(url, "%/:?&=#@+")


def _span(event: _Event) -> spans.Span:
    attributes = event.span_attributes or {}
    return spans.Span(
        event.span_id,
        event.span_parents[0] if event.span_parents else None,
        spans.SCORER if attributes.get("purpose") == "scorer" else _KINDS.get(str(attributes.get("type"))),
        attributes.get("name"),
        event.metric("start"),
        event.metric("end"),
        event.input,
        event.output,
        event.error,
        str((event.metadata or {}).get("model") or "") or None,
        token_count(event.metric("prompt_tokens")),
        token_count(event.metric("completion_tokens")),
        token_count(event.metric("tokens")),
        event.metric("estimated_cost"),
    )
