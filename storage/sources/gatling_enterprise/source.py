"""Lists and fetches the runs of the configured Gatling Enterprise tests. It only ever sends GET."""

import asyncio
import math
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import msgspec

from storage.errors import NotFoundError, UnusableError, UserError
from storage.formats.common.result_file import ResultFile
from storage.formats.load.gatling.enterprise import Export, Report
from storage.sources.gatling_enterprise import reports, runs, wire
from storage.sources.gatling_enterprise.server import TOKEN, DeniedError, GatlingServer
from storage.sources.http import OPTION_KEYS, Client
from storage.sources.options import Options
from storage.sources.source import Fetched, NotFinishedError, SourceRun
from storage.text import listing, shorten

_T = TypeVar("_T")
_RUN_ID = re.compile(r"[A-Za-z0-9_-]{1,100}")
_LISTED_FOR = timedelta(days=365)
_WAIT_FOR_FIGURES_S = 600


class GatlingEnterpriseSource:
    def __init__(self, options: Options) -> None:
        for key in options.table.keys() & {"token", "api_token"}:
            raise options.error(key, f"does not belong in a file. Remove it, and set {TOKEN}.")
        options.allow("url", "tests", "organization", *OPTION_KEYS)
        self._options = options
        self._tests = options.texts("tests")
        self._organization = options.text("organization", "").strip()
        self._server = GatlingServer(options)

    async def list_finished(self, limit: int) -> list[SourceRun]:
        since = (datetime.now(UTC) - _LISTED_FOR).strftime("%Y-%m-%dT%H:%M:%SZ")
        found: dict[str, wire.ListedRun] = {}
        async with self._server.connect() as client:
            tests = await self._test_names(client)
            of_tests = [("test-id", test_id) for test_id in tests]
            # The API has no paging and no order, so a limit could drop the newest runs. In case it has a
            # limit of its own, its default of the last day is asked for too.
            for query in ([*of_tests, ("updated-at_gt", since)], of_tests):
                rows = await self._list(client, "/v2/runs", query, wire.Answer[list[wire.ListedRun]])
                found |= {run.id: run for run in rows if run.configuration.test_id in tests}
        listed = []
        next_ended_at = dict.fromkeys(tests, math.inf)
        for run in sorted(found.values(), key=lambda run: -run.configuration.incremental_id):
            if run.status not in runs.RUNNING | runs.NEVER_RAN:
                test_id = run.configuration.test_id
                # Giving an old run a title updates it, which must not make it newer than later runs.
                ended_at = next_ended_at[test_id] = min(run.updated_at.timestamp(), next_ended_at[test_id])
                next_ended_at[test_id] -= 0.001
                series = runs.series_of(tests[test_id])
                listed.append(SourceRun(run.id, runs.name_of(run, tests[test_id]), ended_at, series, series))
        return sorted(listed, key=lambda run: -run.finished_at)[:limit]

    async def fetch(self, run_id: str, folder: Path) -> Fetched:
        # The id goes into a URL, so it must be validated first.
        if not _RUN_ID.fullmatch(run_id := run_id.strip()):
            raise UserError(
                "bad_run_id",
                f"A run of the source {self._options.name} is named by Gatling Enterprise's run id, "
                "which starts with run_. This id is not one.",
            )
        async with self._server.connect() as client:
            run, test = await self._ended_run(client, run_id)
            labels = runs.labels(run, test)
            whole, sent = await _figures(client, run_id, run, labels["name"])
            up, down = runs.ramps(run, whole.end_s)
            parts = await reports.window_reports(client, run_id, whole, (up, whole.end_s - down))
        inject, warnings = run.runtime.timeline.inject, list(runs.warnings(run, whole, sent))
        started_at = inject.started_at.timestamp() if inject else None
        export = Export(whole, parts, started_at, up, down, runs.assertions(run), warnings)
        path = folder / f"{run_id}.json"
        self._server.check_size(
            await asyncio.to_thread(lambda: path.write_bytes(msgspec.json.encode(export)))
        )
        if self._organization:
            page = "o", self._organization, "simulations", run.configuration.test_id, "runs", run.id
            labels["link"] = "https://cloud.gatling.io/" + "/".join(quote(part, safe="") for part in page)
        return Fetched(run.id, [ResultFile(path, path.name)], labels)

    async def _list(
        self, client: Client, route: str, query: Sequence[tuple[str, str]], shape: type[wire.Answer[_T]]
    ) -> _T:
        try:
            return (await client.get(route, query, shape)).data
        except NotFoundError:
            raise self._server.wrong_server_error(f"refused to list {route}") from None

    async def _test_names(self, client: Client) -> dict[str, str]:
        """Return the names of the configured tests, by id."""
        visible = await self._list(client, "/v2/tests", (), wire.Answer[list[wire.Test]])
        names: dict[str, str] = {}
        key = self._options.key("tests")
        for typed in self._tests:
            fitting = {test.id: test.name for test in visible if typed.strip() in (test.name, test.id)}
            if not fitting:
                raise self._server.down_error(
                    f"has no test “{shorten(typed, 80)}”. Correct {key}, or give the token the Read role on "
                    "the test's team."
                )
            names |= fitting
        for name in set(names.values()):
            # Their runs would be each other's baselines.
            if len(ids := [shorten(one, 40) for one in names if names[one] == name]) > 1:
                raise self._server.down_error(
                    f"has several tests called “{shorten(name, 80)}”: {listing(ids)}. Put one id in {key}."
                )
        return names

    async def _ended_run(self, client: Client, run_id: str) -> tuple[wire.Run, str]:
        """Return an ended run and its test's name. A run of any other test is unknown, even if readable."""
        tests = await self._test_names(client)
        try:
            run = (await client.get(f"/v2/runs/{run_id}", (), wire.Answer[wire.Run])).data
        except (NotFoundError, DeniedError):
            run = None
        if run is None or run.configuration.test_id not in tests:
            raise NotFoundError(
                "unknown_run",
                f"The source {self._options.name} has no run {run_id}. "
                f"Check the id, and that its test is in {self._options.key('tests')}.",
            )
        test = tests[run.configuration.test_id]
        name = runs.name_of(run, test)
        if run.status in runs.NEVER_RAN:
            raise UnusableError("empty", f"The run {name} never started ({run.status}). Start it again.")
        if not runs.has_ended(run):
            raise NotFinishedError("run_not_finished", f"The run {name} has not ended. Wait until it has.")
        return run, test


async def _figures(client: Client, run_id: str, run: wire.Run, name: str) -> tuple[Report, int]:
    try:
        whole, sent = await reports.whole_report(client, run_id)
        if whole.total.requests:
            return whole, sent
    except NotFoundError:
        pass
    if time.time() - run.updated_at.timestamp() < _WAIT_FOR_FIGURES_S:
        raise NotFinishedError("run_not_finished", f"The run {name} has no figures yet. Try again later.")
    raise UnusableError("empty", f"The run {name} holds no requests. Read its logs in Gatling Enterprise.")
