"""The `runcompare` command. Each command imports only what it uses, so that `--help` is quick."""

import json
import logging
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from handlers.cli.tuning import tune_for_files
from runcompare_client import ClientError, Outcome, log
from runcompare_client.command import FAULT
from runcompare_client.job import ResultFiles
from runcompare_client.outcome import BAD_INPUT
from storage.errors import StorageError, UserError

if TYPE_CHECKING:
    from handlers.startup.settings import Settings

_Result = TypeVar("_Result")

app = typer.Typer(
    help="Compare LLM evaluation runs or load tests, in Slack or here.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _label(help_text: str, metavar: str = "TEXT") -> Any:
    return Option(help=help_text, metavar=metavar, rich_help_panel="Labels, which override the file")


Runs = Annotated[list[str], Argument(metavar="RUN...", help="A file, FILE#2, a folder, or a stored run.")]
Files = Annotated[list[str], Argument(metavar="FILE...", help="A result file, FILE#2, or a folder of them.")]
AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]
Map = Annotated[
    list[str] | None, Option("--map", metavar="FIELD=COLUMN", help="Corrects a table's guessed columns.")
]
Cpu = Annotated[Path | None, Option(metavar="FILE", help="CPU readings taken during a load test.")]
ProjectOfFiles = Annotated[str | None, Option(help="Use this project's runcompare.toml settings for files.")]
Port = Annotated[int | None, Option(min=0, max=65535, metavar="N", help="The port to listen on.")]
Project = Annotated[str | None, _label("The system under test.")]
Name = Annotated[str | None, _label("The run's name; by default the file's.")]
Dataset = Annotated[str | None, _label("Only runs of one dataset serve as each other's baseline.")]
Status = Annotated[str | None, _label("completed, stopped, failed or running.")]
Branch = Annotated[str | None, _label("Runs off the main branch never become a baseline.")]
Commit = Annotated[str | None, _label("The commit that was tested.")]
Link = Annotated[str | None, _label("The job's page.", "URL")]
PullRequest = Annotated[str | None, _label("Marks the run as a pull request's.", "NUMBER")]
Config = Annotated[list[str] | None, _label("A setting of the run. Can be repeated.", "KEY=VALUE")]


def _gate(help_text: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help_text, metavar=metavar, rich_help_panel="The gate")


Gate = Annotated[
    bool, _gate("Exit with 1 if a candidate fails, and 3 if the result is inconclusive.", "--gate")
]
Strict = Annotated[bool, _gate("Count anything unresolved as inconclusive.", "--strict")]
Critical = Annotated[
    list[str] | None, _gate("Fail on any new failure of this check. Can be repeated.", metavar="CHECK")
]
MinPassRate = Annotated[float | None, _gate("The lowest pass rate allowed, from 0 to 1.", metavar="R")]
MaxRegressed = Annotated[int | None, _gate("The most items that may regress.", metavar="N")]
AllowInconclusive = Annotated[bool, _gate("Exit with 0 in place of 3.", "--allow-inconclusive")]


class _Unparsed(TyperCommand):
    """A command that reads its own arguments, `--help` included."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.args = args
        return args


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import PackageNotFoundError, version

        try:
            print(f"runcompare {version('runcompare')}")
        except PackageNotFoundError:
            print("runcompare (not installed, so the version is unknown)")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    port: Port = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Try the real bot in a simulated Slack workspace, with made-up runs."""
    from handlers.demo.run import run_demo
    from handlers.startup.logs import start_logging

    start_logging(logging.WARNING)
    _run(run_demo(port or 0, open_browser=not no_browser))


@app.command()
def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1", port: Port = None
) -> None:
    """Run the service: Socket Mode if SLACK_APP_TOKEN is set, else HTTP; the API either way."""
    from bot.delivery.attempt import Timing
    from handlers import app as service
    from handlers.startup.logs import start_logging

    settings = _settings()
    start_logging(logging.INFO, settings.secrets, settings.runcompare_log)
    _run(
        service.serve(
            settings if port is None else settings.model_copy(update={"port": port}), host, Timing()
        )
    )


@app.command()
def show(
    context: typer.Context,
    runs: Runs,
    as_json: AsJson = False,
    map_: Map = None,
    cpu: Cpu = None,
    project: ProjectOfFiles = None,
) -> None:
    """Show what was read: format, runs, totals and warnings."""
    from handlers.cli import file_options, local

    local.show(_settings(), runs, file_options.file_options(context.params), as_json=as_json)


@app.command()
def compare(
    context: typer.Context,
    runs: Runs,
    as_json: AsJson = False,
    chart: Annotated[Path | None, Option(metavar="FILE", help="Write the chart as a PNG.")] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write one page with the items and their diffs.")
    ] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write every item as CSV.")] = None,
    markdown: Annotated[
        Path | None, Option(metavar="FILE", help="Write the result for a pull request.")
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write the result as JUnit XML.")] = None,
    subset: Annotated[
        bool, Option("--subset", help="The candidates are meant to be a part of the dataset.")
    ] = False,
    map_: Map = None,
    project: ProjectOfFiles = None,
    gate: Gate = False,
    strict: Strict = False,
    critical: Critical = None,
    min_pass_rate: MinPassRate = None,
    max_regressed: MaxRegressed = None,
    allow_inconclusive: AllowInconclusive = False,
) -> None:
    """Compare 2 to 5 runs, the baseline first. Needs no Slack and no set-up."""
    from handlers.cli import file_options, gating, local

    outputs = local.Outputs(as_json, chart, html, csv, ResultFiles(markdown, junit))
    try:
        given, chosen = file_options.file_options(context.params), gating.from_flags(context.params)
        code = local.compare(_settings(), runs, given, outputs, chosen, subset=subset)
    except (UserError, ClientError, StorageError) as error:
        outputs.result.write(Outcome(error=_explain(error)))
        raise
    raise typer.Exit(code)


@app.command(cls=_Unparsed)
def push(context: typer.Context) -> None:
    """Upload finished runs to the service, which announces them."""
    from handlers.cli.push import FullPush

    raise typer.Exit(FullPush()(context.args).exit_code)


@app.command("import")
def import_(
    context: typer.Context,
    files: Files,
    as_json: AsJson = False,
    map_: Map = None,
    cpu: Cpu = None,
    project: Project = None,
    name: Name = None,
    dataset: Dataset = None,
    status: Status = None,
    branch: Branch = None,
    commit: Commit = None,
    link: Link = None,
    pull_request: PullRequest = None,
    config: Config = None,
) -> None:
    """Store runs straight into the database. Posts nothing."""
    from handlers.cli import file_options, stored

    _run(stored.import_files(_settings(), files, file_options.file_options(context.params), as_json=as_json))


@app.command()
def manifest(
    url: Annotated[str | None, Option(help="The service's public address, for HTTP mode.")] = None,
) -> None:
    """Print the Slack app manifest, and a link that creates the app from it."""
    from handlers.slack import manifest as slack_app

    built = slack_app.manifest(_settings().runcompare_command, url)
    print(json.dumps(built, indent=2), flush=True)
    print(f"\nCreate the app from this manifest:\n{slack_app.creation_link(built)}", file=sys.stderr)
    if url:
        print(
            "\nOnce the service runs with the app's signing secret, open the app's Event Subscriptions page "
            "and press Retry. Slack sends no mention or direct message until it has verified the address.",
            file=sys.stderr,
        )


@app.command()
def doctor(
    post: Annotated[
        str | None,
        Option(metavar="CHANNEL", help="Also post a made-up comparison in the channel with this id."),
    ] = None,
) -> None:
    """Check the tokens, scopes, database, sources and model, and say how to fix each."""
    from handlers.cli.doctor import examine

    logging.disable()
    raise typer.Exit(_run(examine(_settings(), post)))


@app.command()
def resend(
    run: Annotated[str | None, Argument(help="Only the posts of this stored run.")] = None,
    channel: Annotated[str | None, Option(metavar="ID", help="Post its summary there instead.")] = None,
    dismiss: Annotated[bool, Option("--dismiss", help="Dismiss the failed posts instead.")] = False,
) -> None:
    """Resend automatic posts that failed permanently."""
    from handlers.cli import admin

    _run(admin.resend(_settings(), run, channel, dismiss=dismiss))


@app.command()
def backup(file: Annotated[Path, Argument(help="A new SQLite file.")]) -> None:
    """Save a consistent copy of the whole database, even while the service runs."""
    from handlers.cli import admin

    _run(admin.backup(_settings(), file))


@app.command()
def move(url: Annotated[str, Argument(help="An empty database, as in postgresql://user@host/name.")]) -> None:
    """Copy the whole database into another: from SQLite to PostgreSQL, or back from a backup."""
    from handlers.cli import admin

    _run(admin.move(_settings(), url))


@app.command()
def restored() -> None:
    """Declare that the database is a copy from the past, before the service starts on it."""
    from handlers.cli import admin

    _run(admin.restored(_settings()))


@app.command()
def token(
    name: Annotated[str, Argument(help="What the log calls it, such as shop-ci.")],
    project: Annotated[list[str] | None, Option(help="Limit it to this project. Can be repeated.")] = None,
    push_only: Annotated[
        bool, Option("--push-only", help="It can send and gate runs, and read none.")
    ] = False,
) -> None:
    """Make an API token, and print the lines for runcompare.toml that admit it."""
    from handlers.startup.tokens import new_token

    secret, table = new_token(name, project or [], push_only=push_only)
    print(f"Add this to the service's runcompare.toml, and restart it:\n\n{table}\n")
    print(f"Give the job this, which is stored nowhere:\n\nRUNCOMPARE_API_TOKEN={secret}")


def main() -> None:
    log.replace_unencodable()
    if sys.argv[1:2] in (["show"], ["compare"]):
        tune_for_files()
    try:
        app()
    except (UserError, ClientError, StorageError) as error:
        print(log.defused(f"Error: {_explain(error)}"), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except Exception:
        # Python would exit with 1, which a CI job reads as a failed gate.
        logging.getLogger(__name__).exception("This is a fault in runcompare, not in your input")
        sys.exit(FAULT)


def _explain(error: Exception) -> str:
    if isinstance(error, StorageError):
        return f"The database {error.trouble} ({error})."
    return str(error)


def _run(work: Coroutine[Any, Any, _Result]) -> _Result:
    import asyncio

    return asyncio.run(work)


def _settings() -> "Settings":
    from handlers.startup.settings import export_other_variables, load_settings

    settings = load_settings()
    export_other_variables()
    return settings
