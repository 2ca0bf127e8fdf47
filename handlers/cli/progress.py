"""Shows on a terminal that slow work is going on, and how far it is."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from storage.formats.common.progress import Progress
from storage.text import shorten

_QUIET_S = 0.5
_REDRAW_S = 0.1


@contextmanager
def showing(what: str) -> Iterator[Progress]:
    """Gives a function to tell the share done, from any thread. Until it is told one, only time is shown."""
    latest = [0.0]
    with watching(what, lambda: latest[0]):
        yield lambda share: latest.__setitem__(0, share)


@contextmanager
def watching(what: str, share: Callable[[], float]) -> Iterator[None]:
    """Quick work shows nothing, nor does a log. The line is gone afterwards."""
    if not sys.stderr.isatty():
        yield
        return
    done = threading.Event()
    drawer = threading.Thread(target=_draw, args=(what, share, done), daemon=True)
    drawer.start()
    try:
        yield
    finally:
        done.set()
        drawer.join()


def _draw(what: str, share: Callable[[], float], done: threading.Event) -> None:
    began = time.monotonic()
    if done.wait(_QUIET_S):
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
            now, seconds = share(), time.monotonic() - began
            display.update(task, total=1 if now else None, completed=now, seconds=seconds, refresh=True)
