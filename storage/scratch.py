"""Temporary folders that are swept away if their process is killed."""

import errno
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

from storage.formats.common.limits import ExhaustedError

_PREFIX, _LOCK, _FILES = "runcompare-", "runcompare.lock", "files"
# Earlier releases held no lock, so their folders are known by their files and their age.
_UNLOCKED_FILE = re.compile(r"body|\d+|csv|html|copy\.db.*|runcompare\.lock")
_UNLOCKED_ABANDONED_AFTER_S = 24 * 3600


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield an empty folder, and delete it afterwards. A lock beside it shows that it is in use."""
    try:
        # Once the lock is released, a sweep may be deleting it too.
        with (
            TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as outer,
            FileLock(Path(outer, _LOCK)),
        ):
            folder = Path(outer, _FILES)
            folder.mkdir()
            yield folder
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise ExhaustedError(
            "disk_full", "The disk of runcompare's temporary folder is full. Try again once there is space."
        ) from None


def sweep() -> None:
    """Delete the folders that no process is using."""
    for folder in Path(gettempdir()).glob(_PREFIX + "?" * 8):
        # It may be in use, which raises TimeoutError, or be another user's, or have just gone.
        with suppress(OSError):
            if _is_abandoned(folder):
                shutil.rmtree(folder)


def _is_abandoned(folder: Path) -> bool:
    if folder.is_symlink():
        return False
    # The inner folder is made only once the lock is held.
    if (folder / _LOCK).exists() and (folder / _FILES).exists():
        with FileLock(folder / _LOCK, blocking=False):
            return True
    old = time.time() - folder.stat().st_mtime > _UNLOCKED_ABANDONED_AFTER_S
    return old and all(_UNLOCKED_FILE.fullmatch(file.name) for file in folder.iterdir())
