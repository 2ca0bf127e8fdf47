"""Temporary folders."""

import os
import subprocess
import sys
import tempfile

from storage import scratch
from tests.support.paths import ROOT

CRASH = """
import os, storage.scratch
with storage.scratch.scratch_folder() as folder:
    (folder / "body").touch()
    os._exit(9)
"""


def test_the_sweep_takes_only_what_a_dead_process_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    subprocess.run([sys.executable, "-c", CRASH], cwd=ROOT, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert len(list(tmp_path.glob("*/files/body"))) == 1
    for name, file, age in (
        ("released", "body", 2),
        ("just_now", "body", 0),
        ("starting", "runcompare.lock", 0),
        ("database", "runcompare.db", 2),
    ):
        (folder := tmp_path / f"runcompare-{name}").mkdir()
        (folder / file).touch()
        os.utime(folder, (0, folder.stat().st_mtime - age * 24 * 3600))
    with scratch.scratch_folder() as in_use:
        scratch.sweep()
        assert {one.name for one in tmp_path.iterdir()} == {
            in_use.parent.name,
            "runcompare-just_now",
            "runcompare-starting",
            "runcompare-database",
        }
