"""Shows a progress bar on the terminal during slow work."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from storage.formats.common.progress import Progress
from storage.text import shorten

_SHOW_AFTER_S = 0.5
_REDRAW_S = 0.1


@contextmanager
def show_progress(what: str) -> Iterator[Progress]:
    """Show progress, and yield a thread-safe callback that takes the fraction done.

    Until it is called, only the elapsed time is shown.
    """
    latest = [0.0]
    with watching(what, lambda: latest[0]):
        yield lambda fraction: latest.__setitem__(0, fraction)


@contextmanager
def watching(what: str, fraction: Callable[[], float]) -> Iterator[None]:
    """Show progress by polling `fraction`, and erase it afterwards.

    Nothing is shown if the work is quick or stderr is not a terminal.
    """
    if not sys.stderr.isatty():
        yield
        return
    done = threading.Event()
    drawer = threading.Thread(target=_draw, args=(what, fraction, done), daemon=True)
    drawer.start()
    try:
        yield
    finally:
        done.set()
        drawer.join()


def _draw(what: str, fraction: Callable[[], float], done: threading.Event) -> None:
    began = time.monotonic()
    if done.wait(_SHOW_AFTER_S):
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[seconds]:.0f} s"),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as display:
        task = display.add_task(shorten(what, 50), total=None, seconds=0)
        while not done.wait(_REDRAW_S):
            now, seconds = fraction(), time.monotonic() - began
            display.update(task, total=1 if now else None, completed=now, seconds=seconds, refresh=True)
