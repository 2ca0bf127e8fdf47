"""The routes under /api/v1. docs/api.md describes them."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aiohttp import web
from msgspec import to_builtins

from bot.access import check_upload
from bot.commands.delete import delete_run
from bot.comparisons.dry_run import try_files
from bot.context import Context
from bot.delivery.resend import posts_of, resend_failed
from bot.runs import batches, catalogue, source_sync
from bot.runs.ingest import store_files
from bot.runs.shards import add_shard
from bot.runs.upload import Shard, UploadOptions
from bot.views.api_json import Json, log_json, report_json, run_json
from bot.views.item_json import item_json
from handlers.api import compare, push_only
from handlers.api.bodies import receive_files
from handlers.api.middleware import api_middleware
from handlers.api.query import (
    CONTEXT,
    GATE_OPTIONS,
    ITEM_PAGING,
    check_options,
    context_of,
    flag,
    gate_options,
    item_page,
    number,
    run_id_of,
    token_of,
)
from handlers.api.slots import StalledError, UploadSlots
from handlers.startup.tokens import Token
from storage.database import gate_log
from storage.errors import NotFoundError, UserError
from storage.formats.common.result_file import ResultFile
from storage.formats.tables.mapping import read_mapping
from storage.model.labels import MAX_NAME, TEXT_LABELS, read_labels
from storage.text import one_line

_UPLOAD_OPTIONS = (
    *(*TEXT_LABELS, "config.KEY", "channel", "baseline", "filename", "map"),
    *("shard", "batch", "amend", "subset", "dry_run", *GATE_OPTIONS),
)
_RUN_FILTERS = ("project", "dataset", "branch", "commit", "pull_request")
_MAX_PAGE_SIZE = 200
_SMALL_BODY_TIMEOUT_S = 30


def register(app: web.Application, context: Context, tokens: Sequence[Token], slots: UploadSlots) -> None:
    api = web.Application(middlewares=[api_middleware(tokens)])
    api[CONTEXT] = context
    api.add_routes(api_routes(slots))
    app.add_subapp("/api/v1", api)
    app.on_shutdown.append(slots.close)


def api_routes(slots: UploadSlots) -> list[web.RouteDef]:
    own_run, not_for_pushing = push_only.own_run, push_only.refused
    return [
        web.post("/runs", slots.limited(upload)),
        web.get("/runs", not_for_pushing(list_runs)),
        web.get("/runs/{id}", own_run(get_run)),
        web.delete("/runs/{id}", not_for_pushing(delete)),
        web.put("/runs/{id}/items/{chunk}", own_run(slots.limited(add_items))),
        web.post("/runs/{id}/complete", own_run(complete)),
        web.post("/runs/{id}/resend", not_for_pushing(resend)),
        web.post("/notifications", notify),
        web.get("/runs/{id}/items", not_for_pushing(list_items)),
        web.get("/compare", compare.report),
        web.get("/compare/items", not_for_pushing(compare.items)),
        web.get("/log", not_for_pushing(list_log)),
    ]


async def upload(request: web.Request) -> web.Response:
    context, query, token = context_of(request), request.query, token_of(request)
    config = {key[7:]: value for key, value in query.items() if key.startswith("config.") and key[7:]}
    check_options(request, _UPLOAD_OPTIONS, also=[f"config.{key}" for key in config])
    upload_options = UploadOptions(
        read_labels({**query, "config": config}),
        announce=True,
        channel=query.get("channel") or None,
        baseline=query.get("baseline") or None,
        idempotency_key=one_line(request.headers.get("Idempotency-Key", "")) or None,
        gate=gate_options(request) if query.keys() & GATE_OPTIONS else None,
        shard=Shard.parse(query["shard"], query.get("batch", "")) if query.get("shard") else None,
        amend=query.get("amend") or None,
        subset=flag(request, "subset"),
        token=token.name if token.is_limited else None,
    )
    if "project" in upload_options.labels:
        check_upload(context, upload_options.labels["project"])
    if query.get("batch") and not upload_options.shard:
        raise UserError("usage", "A batch names the run that shards belong to. Give the shard too, as 2/3.")
    if upload_options.gate and upload_options.labels.get("status") == "running":
        raise UserError(
            "usage", "A run that is still running cannot be judged. Leave out the gate's options."
        )
    mapping = read_mapping(query.getall("map", []))
    async with receive_files(request, context.limits.bytes) as files:
        files = [replace(file, mapping=mapping) for file in files]
        if flag(request, "dry_run"):
            return await _dry_run(request, files, upload_options)
        if shard := upload_options.shard:
            receipt = await add_shard(context, files, upload_options, shard)
        else:
            receipt = await store_files(context, files, upload_options)
    body: Json = {
        "runs": list(map(run_json, receipt.runs)),
        "channels": receipt.channels,
        "baseline": receipt.baseline_id and f"r{receipt.baseline_id}",
        "warnings": to_builtins(receipt.warnings),
    }
    if shard:
        waiting = receipt.runs[0].status == "running"
        body["shards"] = {"of": shard.total, "received": receipt.shards, "waiting": waiting}
    return web.json_response(body, status=201 if receipt.created else 200)


async def _dry_run(request: web.Request, files: Sequence[ResultFile], options: UploadOptions) -> web.Response:
    tried, strict = (
        await try_files(context_of(request), files, options),
        bool(options.gate and options.gate.strict),
    )
    body = {
        "runs": [run_json(one.comparison.runs[-1]) for one in tried],
        "channels": [],
        "baseline": tried[0].comparison.runs[0].short_id if options.baseline else None,
        "warnings": [],
        "reports": [
            push_only.shown_report(request, report_json(one.comparison, strict=strict, worst=one.worst))
            for one in tried
        ],
    }
    return web.json_response(body)


async def add_items(request: web.Request) -> web.Response:
    context, key = context_of(request), request.match_info["chunk"]
    if len(key) > MAX_NAME or key != one_line(key):
        raise UserError(
            "bad_chunk", f"A chunk's key is up to {MAX_NAME} printable characters. Try its number."
        )
    run_id = run_id_of(request)
    async with receive_files(request, context.limits.bytes) as files:
        if len(files) > 1:
            raise UserError("bad_body", "A chunk is one file. Send each under a key of its own.")
        return web.json_response(run_json(await batches.add_chunk(context, run_id, key, files[0].path)))


async def complete(request: web.Request) -> web.Response:
    check_options(request, ["status"])
    body = await _json_body(request)
    usage = 'Send no body, or {"status": ...} with completed, stopped or failed.'
    if not isinstance(body, dict) or body.keys() - {"status"}:
        raise UserError("bad_body", f"The body is not what ends a run. {usage}")
    status = read_labels({**request.query, **body}).get("status")
    if status == "running":
        raise UserError("bad_label", f"A run cannot end as running. {usage}")
    return web.json_response(
        run_json(await batches.complete(context_of(request), run_id_of(request), status))
    )


async def list_runs(request: web.Request) -> web.Response:
    check_options(request, [*_RUN_FILTERS, "limit", "cursor"])
    limit = min(number(request, "limit") or 50, _MAX_PAGE_SIZE)
    labels = {key: value for key in _RUN_FILTERS if (value := request.query.get(key))}
    found = await catalogue.list_runs(context_of(request), labels, number(request, "cursor"), limit + 1)
    cursor = str(found[limit - 1].id) if found[limit:] else None
    listed = []
    for run in found[:limit]:
        # A load run's figures by request can be many, so each is read and encoded in a turn of its own.
        with suppress(NotFoundError):
            whole = await catalogue.get_run(context_of(request), run.key) if run.totals.load else run
            listed.append(json.dumps(run_json(whole)))
    return web.json_response(text=f'{{"runs": [{", ".join(listed)}], "next": {json.dumps(cursor)}}}')


async def list_items(request: web.Request) -> web.Response:
    check_options(request, ITEM_PAGING)
    page, traces = item_page(request), flag(request, "steps")
    run, found = await catalogue.items_of(context_of(request), run_id_of(request), page, traces=traces)
    cursor = str(page.stop) if page.stop < run.totals.items else None
    return web.json_response({"items": list(map(item_json, found)), "next": cursor})


async def list_log(request: web.Request) -> web.Response:
    check_options(request, ["project", "limit", "cursor"])
    limit = min(number(request, "limit") or 50, _MAX_PAGE_SIZE)
    projects = [project] if (project := request.query.get("project")) else []
    async with context_of(request).database.read() as connection:
        found = await gate_log.page(connection, projects, number(request, "cursor"), limit + 1)
    cursor = str(found[limit - 1].id) if found[limit:] else None
    return web.json_response({"entries": [log_json(*entry) for entry in found[:limit]], "next": cursor})


async def get_run(request: web.Request) -> web.Response:
    context, run_id = context_of(request), run_id_of(request)
    record = run_json(await catalogue.get_run(context, run_id))
    return web.json_response(record | {"posts": await posts_of(context, run_id)})


async def resend(request: web.Request) -> web.Response:
    check_options(request, ["channel"])
    queued = await resend_failed(
        context_of(request), run_id_of(request), request.query.get("channel") or None
    )
    return web.json_response({"queued": queued}, status=202)


async def notify(request: web.Request) -> web.Response:
    body = await _json_body(request)
    if (
        not isinstance(body, dict)
        or body.keys() != {"source", "run"}
        or not all(isinstance(v, str) and v for v in body.values())
    ):
        raise UserError("bad_body", 'Send {"source": NAME, "run": ID}, both as text.')
    await source_sync.notify(context_of(request), body["source"], body["run"])
    return web.json_response({"status": "accepted"}, status=202)


async def delete(request: web.Request) -> web.Response:
    token = token_of(request)
    # Whoever runs the service must be able to delete a run that they may not read.
    context = context_of(request) if token.projects else request.app[CONTEXT]
    await delete_run(context, run_id_of(request), token.name)
    return web.Response(status=204)


async def _json_body(request: web.Request) -> Any:
    try:
        async with asyncio.timeout(_SMALL_BODY_TIMEOUT_S):
            return json.loads((await request.read()).strip() or b"{}")
    except TimeoutError:
        raise StalledError from None
    except (ValueError, RecursionError):
        return None
