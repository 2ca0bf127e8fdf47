"""The S3 source against real servers on loopback, with files that real tools wrote.

It runs if RUNCOMPARE_TEST_S3 is set, against each of rclone and SeaweedFS's weed that is on PATH.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import urllib3
from minio import Minio
from minio.error import MinioException

from storage.errors import NotFoundError
from storage.sources.registry import open_source
from storage.sources.source import SourceDownError
from storage.sources.tree import paths_of
from tests.support.world import block_of, table_of, until_true, versus

# Read now, because every test starts without the RUNCOMPARE_ variables.
pytestmark = pytest.mark.skipif(
    not os.environ.get("RUNCOMPARE_TEST_S3"), reason="RUNCOMPARE_TEST_S3 is not set"
)
KEY, SECRET, BUCKET = "live-test-key", "live-test-secret", "results"


def _arguments(program, folder, ports):
    if program == "rclone":
        return ["serve", "s3", "data", "--addr", f"127.0.0.1:{ports[0]}", "--auth-key", f"{KEY},{SECRET}"]
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    return [
        *("server", "-s3", "-dir=data", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.config=s3.json"),
        *("-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64"),
        *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
    ]


@pytest.fixture(scope="module", params=["rclone", "weed"])
def server(request, tmp_path_factory):
    """The server's address, and a client that may write to it."""
    if not (program := shutil.which(request.param)):
        pytest.skip(f"{request.param} is not on PATH")
    folder = tmp_path_factory.mktemp("s3")
    (folder / "data").mkdir()
    with ExitStack() as probes:
        ports = [
            probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(8)
        ]
    client = Minio(
        f"127.0.0.1:{ports[0]}", access_key=KEY, secret_key=SECRET, secure=False, region="us-east-1"
    )
    command, log = [program, *_arguments(request.param, folder, ports)], folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env={"HOME": str(folder)}, stdout=output, stderr=output
        )
    try:
        _make_bucket(client, process, log)
        yield f"http://127.0.0.1:{ports[0]}", client
    finally:
        process.kill()
        process.wait()


def _make_bucket(client, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(urllib3.exceptions.HTTPError, MinioException):
            return client.make_bucket(BUCKET)
        time.sleep(0.5)
    pytest.fail(f"The server did not start:\n{log.read_text()}")


@pytest.fixture(autouse=True)
def _keys(_own_environment, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)


def upload(server, folder, prefix):
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            server[1].fput_object(BUCKET, f"{prefix}/{path.relative_to(folder).as_posix()}", str(path))


def opened(server, prefix, **more):
    table = {"type": "s3", "url": server[0], "bucket": BUCKET, "prefix": prefix, "quiet_seconds": 0}
    return open_source("live", table | more, Path())


async def everything(source, folder):
    """Each run that a source's listing leads to: its name and its files' content, by its path."""
    found, listed = {}, await source.list_finished(5000)
    for number, run in enumerate(listed):
        with suppress(NotFoundError):
            got = await source.fetch(run.id, folder / str(number))
            (file,) = got.files
            assert got.id in {one.id for one in listed}
            files = {path.name: path.read_bytes() for path in paths_of(file)}
            found[got.id.rpartition("@")[0]] = file.run_name, files
    return found


@pytest.mark.parametrize("kind", ["eval", "load"])
async def test_real_files_give_the_runs_that_a_folder_gives(server, corpus, tmp_path, kind):
    upload(server, corpus.parent / kind, f"all/{kind}")
    folder = open_source("f", {"type": "folder", "path": kind, "quiet_seconds": 0}, corpus.parent)
    wanted = await everything(folder, tmp_path / "folder")
    found = await everything(opened(server, f"all/{kind}"), tmp_path / "bucket")
    assert found.keys() == wanted.keys()
    assert found == wanted
    assert len(found) > 20


async def test_pages_odd_names_and_an_overwritten_large_object(server, tmp_path):
    file = tmp_path / "file"
    file.write_bytes(b"{}")
    for name in (*(f"many/{number}" for number in range(1005)), "é +&%20#?"):
        server[1].fput_object(BUCKET, f"odd/{name}.json", str(file))
    source = opened(server, "odd")
    listed = {run.name: run.id for run in await source.list_finished(2000)}
    assert len(listed) == 1006
    assert (await source.fetch(listed["é +&%20#?"], tmp_path / "a")).files[0].path.read_bytes() == b"{}"
    # It goes up in several parts.
    file.write_bytes(b"{}" + b" " * 12_000_000)
    server[1].fput_object(BUCKET, "odd/many/7.json", str(file))
    with pytest.raises(NotFoundError, match="has been overwritten"):
        await source.fetch(listed["7"], tmp_path / "b")
    assert (await source.fetch("many/7.json", tmp_path / "c")).files[0].path.read_bytes() == file.read_bytes()


async def test_a_wrong_bucket_or_key_is_named(server, monkeypatch):
    with pytest.raises(SourceDownError, match="has no bucket nothing"):
        await opened(server, "x", bucket="nothing").list_finished(1)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    with pytest.raises(SourceDownError, match=r"denied access.*AWS_SECRET_ACCESS_KEY"):
        await opened(server, "x").list_finished(1)


async def test_two_real_runs_end_as_a_comparison_in_slack(server, corpus, world):
    made = corpus.parent / "load" / "k6" / "generated-closed"
    upload(server, made / "baseline", "k6/baseline")
    await world.command("subscribe shop")
    toml = f'[sources.ci]\ntype = "s3"\nurl = "{server[0]}"\nbucket = "{BUCKET}"\nprefix = "k6"\n'
    await world.configure(toml + 'project = "shop"\nquiet_seconds = 2\npoll_seconds = 0.2')
    await until_true(lambda: world.sql("select 1 from runs"))
    await world.settle()
    upload(server, made / "regression", "k6/regression")
    await until_true(lambda: len(world.sql("select 1 from runs")) == 2)
    await world.settle()
    (posted,) = [post for post in world.channel.posts if block_of(post, "table") and " vs " in versus(post)]
    asked = await world.command("baseline regression")
    assert versus(posted) == versus(asked) == "regression vs baseline"
    assert "%" in {row[0]: row[2] for row in table_of(posted)}["CPU"]
    assert len(world.sql("select 1 from runs")) == 2
