"""Real MLflow and Phoenix servers, with the runs that mlflow_runs.py and phoenix_runs.py make."""

import os
import secrets
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pytest

# Read now, because every test starts without the RUNCOMPARE_ variables.
ENVIRONMENT = os.environ.get("RUNCOMPARE_MLFLOW_ENV")
PHOENIX_ENVIRONMENT = os.environ.get("RUNCOMPARE_PHOENIX_ENV")
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


@pytest.fixture(scope="session")
def mlflow_url(tmp_path_factory):
    if not ENVIRONMENT:
        pytest.skip("RUNCOMPARE_MLFLOW_ENV does not name a virtual environment with MLflow")
    programs, folder = Path(ENVIRONMENT).absolute() / "bin", tmp_path_factory.mktemp("mlflow")
    port = _free_port()
    url = f"http://127.0.0.1:{port}"
    # Nothing else is inherited, so a developer's own server and credentials play no part.
    env = {"PATH": f"{programs}{os.pathsep}{os.defpath}", "HOME": str(folder), **QUIET}
    arguments = f"server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///mlflow.db"
    with _serving([programs / "mlflow", *arguments.split()], folder, env, f"{url}/health"):
        _run_script(programs, "mlflow_runs.py", folder, {**env, "MLFLOW_TRACKING_URI": url})
        yield url


class Phoenix(NamedTuple):
    url: str
    key: str
    programs: Path
    folder: Path
    env: dict

    def run(self, *arguments):
        _run_script(self.programs, "phoenix_runs.py", self.folder, self.env, *arguments)


@pytest.fixture(scope="session")
def phoenix_server(tmp_path_factory):
    if not PHOENIX_ENVIRONMENT:
        pytest.skip("RUNCOMPARE_PHOENIX_ENV does not name a virtual environment with Phoenix")
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        pytest.fail("Phoenix listens on every interface. Use `make test-phoenix`, which isolates it.")
    programs, folder = Path(PHOENIX_ENVIRONMENT).absolute() / "bin", tmp_path_factory.mktemp("phoenix")
    port, key = _free_port(), f"key1{secrets.token_hex(20)}"
    url = f"http://127.0.0.1:{port}"
    env = {
        "PATH": f"{programs}{os.pathsep}{os.defpath}",
        "HOME": str(folder),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }
    own = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_ENABLE_AUTH": "true",
        "PHOENIX_SECRET": f"secret1{secrets.token_hex(20)}",
        "PHOENIX_ADMIN_SECRET": key,
    }
    with _serving([programs / "phoenix", "serve"], folder, env | own, f"{url}/healthz"):
        server = Phoenix(url, key, programs, folder, env | {"PHOENIX_ENDPOINT": url, "PHOENIX_API_KEY": key})
        server.run("history")
        yield server


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _serving(command, folder, env, health_url):
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=folder, env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        _wait_for(server, health_url, log)
        yield
    finally:
        # Its workers are in its process group.
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _run_script(programs, name, folder, env, *arguments):
    command = [programs / "python", Path(__file__).with_name(name), *arguments]
    made = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)
    assert made.returncode == 0, made.stderr


def _wait_for(server, url, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 300
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(url, timeout=5):
            return
        time.sleep(0.5)
    pytest.fail(f"The server did not start:\n{log.read_text()}")
