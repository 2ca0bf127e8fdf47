"""A real `mlflow server` on loopback, with the runs that mlflow_runs.py makes."""

import os
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

# Read now, because every test starts without the RUNCOMPARE_ variables.
ENVIRONMENT = os.environ.get("RUNCOMPARE_MLFLOW_ENV")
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
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    # Nothing else is inherited, so a developer's own server and credentials play no part.
    env = {"PATH": f"{programs}{os.pathsep}{os.defpath}", "HOME": str(folder), **QUIET}
    arguments = f"server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///mlflow.db"
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [programs / "mlflow", *arguments.split()],
            cwd=folder,
            env=env,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        _wait_for(server, url, log)
        made = subprocess.run(
            [programs / "python", Path(__file__).with_name("mlflow_runs.py")],
            cwd=folder,
            env={**env, "MLFLOW_TRACKING_URI": url},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert made.returncode == 0, made.stderr
        yield url
    finally:
        # Its workers are in its process group.
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _wait_for(server, url, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 300
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{url}/health", timeout=5):
            return
        time.sleep(0.5)
    pytest.fail(f"mlflow server did not start:\n{log.read_text()}")
