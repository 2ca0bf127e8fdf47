"""Names and labels the evaluation or load runs that a reader found, and adds the file's name to errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from storage.errors import NotFoundError, UnusableError, UserError
from storage.formats.common.found import Found
from storage.formats.common.limits import ExhaustedError, Limits
from storage.formats.common.result_file import ResultFile
from storage.formats.load.found import FoundLoad
from storage.model.labels import MAX_NAME, Labels, check_lengths, overlay
from storage.model.runs import Run
from storage.text import count, listing, one_line, shorten

_Variant = TypeVar("_Variant", Found, FoundLoad)


@contextmanager
def errors_naming_file(file: ResultFile) -> Iterator[None]:
    """Prefix errors with the file's name, and turn failures to read it into errors for the user."""
    prefix = f"{shorten(file.name, 80)}: " if file.name else ""
    try:
        yield
    except RecursionError:
        raise UnusableError("unreadable", f"{prefix}The JSON is nested too deeply. Flatten it.") from None
    except MemoryError:
        raise ExhaustedError(
            "out_of_memory", f"{prefix}There is not enough memory to read it. Split the run, or add memory."
        ) from None
    except (FileNotFoundError, PermissionError) as error:
        raise UnusableError(
            "unreadable", f"{prefix}{error.strerror}. Check the path and its access."
        ) from None
    except UserError as error:
        raise type(error)(error.code, prefix + error.message) from None


def select_runs(found: list[_Variant], pick: str | None) -> list[_Variant]:
    """Return the run that `pick` selects by number or variant, or all runs if it is None."""
    if pick is None:
        return found
    for number, one in enumerate(found, 1):
        if pick.lower() in (str(number), one.variant):
            return [one]
    choices = listing([f"#{one.variant or number}" for number, one in enumerate(found, 1)], 12)
    raise NotFoundError(
        "unknown_run",
        f"There is no run #{shorten(pick, 40)}. The file holds {count(len(found), 'run')}: {choices}.",
    )


def build_run(
    found: Found | FoundLoad, format_name: str, file: ResultFile, labels: Labels, limits: Limits
) -> Run:
    """Build a `Run` from what a reader found. `labels` override the file's own."""
    title, reading = (found.title, found.reading) if isinstance(found, Found) else (None, ())
    name = title if title and file.has_generic_name else file.run_name
    fields = overlay({"name": one_line(name)[: min(MAX_NAME, limits.name)]}, overlay(found.labels, labels))
    check_lengths(fields, limits.name)
    if found.variant:
        fields["name"] += f":{found.variant}"
    warnings = (*found.warnings, *file.warnings)
    return Run(**fields, variant=found.variant, format=format_name, warnings=warnings, reading=reading)
