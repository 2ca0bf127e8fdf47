"""Creates a source, built-in or from a plug-in, from its `[sources.NAME]` table."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from storage.errors import UserError
from storage.sources.options import Options
from storage.sources.source import RunSource
from storage.text import listing

GROUP = "runcompare.sources"
# These are written as entry points, so that each is imported only if it is used.
_BUILT_IN = {
    "braintrust": "storage.sources.braintrust:BraintrustSource",
    "folder": "storage.sources.folder:FolderSource",
    "gatling-enterprise": "storage.sources.gatling_enterprise.source:GatlingEnterpriseSource",
    "langfuse": "storage.sources.langfuse:LangfuseSource",
    "langsmith": "storage.sources.langsmith:LangSmithSource",
    "mlflow": "storage.sources.mlflow.source:MlflowSource",
    "phoenix": "storage.sources.phoenix:PhoenixSource",
    "s3": "storage.sources.s3.source:S3Source",
}


def open_source(name: str, table: Mapping[str, Any], base: Path) -> RunSource:
    """Create the source without contacting it, so that one that is down cannot block start-up."""
    if not isinstance(table, Mapping):
        raise UserError("bad_config", f"sources.{name} must be a table. Start it with [sources.{name}].")
    options = Options(name, {key: value for key, value in table.items() if key != "type"}, base)
    types = {point.name: point for point in entry_points(group=GROUP)}
    types |= {kind: EntryPoint(kind, target, GROUP) for kind, target in _BUILT_IN.items()}
    kind = table.get("type")
    if not isinstance(kind, str) or kind not in types:
        raise options.error(
            "type",
            f"{'is missing' if kind is None else 'is not a known type'}. There are "
            f"{listing(sorted(types), 20)}; any other needs its package installed.",
        )
    point = types[kind]
    try:
        source = point.load()(options)
    except UserError:
        raise
    except Exception as error:
        if kind in _BUILT_IN:
            raise
        # A plug-in's error message could hold secrets. That of a failed import is safe and useful.
        cause = f"{type(error).__name__}: {error}" if isinstance(error, ImportError) else type(error).__name__
        raise options.error(
            "type", f"leads to {point.value}, which failed ({cause}). Fix or upgrade its package."
        ) from error
    if not isinstance(source, RunSource):
        raise options.error(
            "type",
            f"leads to {point.value}, which gave nothing with list_finished and fetch. Fix its package.",
        )
    return source
