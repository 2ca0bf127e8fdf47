PYTHON ?= python3
MLFLOW_ENV ?= .venv/mlflow
PHOENIX_ENV ?= .venv/phoenix
BIN := .venv/bin
INSTALLED := .venv/.installed
# More workers than cores, because many tests wait for a timer or a child process.
PYTEST := $(BIN)/pytest -n 3 --dist worksteal

.PHONY: demo test test-slow test-long test-all test-live test-mlflow test-phoenix test-s3 test-faults test-install requirements bench calibrate lint format install screenshots

demo: $(INSTALLED)
	$(BIN)/runcompare demo $(ARGS)

test: $(INSTALLED)
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: $(INSTALLED)
	$(BIN)/python -m tests.support.postgresql $(PYTEST) -m "slow and not long" $(ARGS)

test-long: $(INSTALLED)
	$(BIN)/python -m tests.support.postgresql $(PYTEST) -m long $(ARGS)

test-all: test test-slow test-long

test-live: $(INSTALLED)
	@test -n "$$OPENAI_BASE_URL" || { echo "Set OPENAI_BASE_URL to an OpenAI-compatible server."; exit 2; }
	RUNCOMPARE_LIVE=1 $(BIN)/pytest tests/live/test_model.py $(ARGS)

test-mlflow: $(INSTALLED)
	test -x $(MLFLOW_ENV)/bin/mlflow || { $(PYTHON) -m venv $(MLFLOW_ENV) && $(MLFLOW_ENV)/bin/pip install --quiet 'mlflow>=3.18,<4'; }
	RUNCOMPARE_MLFLOW_ENV=$(MLFLOW_ENV) $(BIN)/pytest tests/live/test_mlflow.py $(ARGS)

# Phoenix listens on every interface, so the tests and it run in a network namespace that has only loopback.
# Phoenix 20.26 does not start with the newest opentelemetry-sdk.
test-phoenix: $(INSTALLED)
	test -x $(PHOENIX_ENV)/bin/phoenix || { $(PYTHON) -m venv $(PHOENIX_ENV) && $(PHOENIX_ENV)/bin/pip install --quiet 'arize-phoenix>=20.26,<21' 'opentelemetry-sdk<1.45'; }
	RUNCOMPARE_PHOENIX_ENV=$(PHOENIX_ENV) unshare --map-root-user --net sh -c 'PATH="$$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$$@"' - $(BIN)/pytest tests/live/test_phoenix.py $(ARGS)

# It needs rclone and SeaweedFS's weed on the PATH.
test-s3: $(INSTALLED)
	RUNCOMPARE_TEST_S3=1 $(BIN)/pytest tests/live/test_s3.py $(ARGS)

test-faults: $(INSTALLED)
	RUNCOMPARE_FULL_FAULTS=1 $(BIN)/python -m tests.support.postgresql $(BIN)/pytest tests/e2e/test_faults.py -s $(ARGS)

test-install: $(INSTALLED)
	RUNCOMPARE_TEST_INSTALL=1 $(BIN)/pytest -n 2 tests/e2e/test_install.py $(ARGS)

requirements: $(INSTALLED)
	rm -rf .venv/pins && $(PYTHON) -m venv .venv/pins
	$(BIN)/pip freeze --exclude runcompare > .venv/pins/installed.txt
	.venv/pins/bin/pip install --quiet --no-compile --constraint .venv/pins/installed.txt .
	.venv/pins/bin/pip freeze --exclude runcompare > requirements.txt

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.files
	$(BIN)/python -m benchmarks.large_files
	$(BIN)/python -m benchmarks.service
	$(BIN)/python -m benchmarks.sharing

calibrate: $(INSTALLED)
	$(BIN)/python -m benchmarks.calibration
	$(BIN)/python -m benchmarks.cause_calibration
	$(BIN)/python -m benchmarks.load_calibration
	$(BIN)/python -m benchmarks.trend_calibration
	$(BIN)/python -m benchmarks.nightly_calibration
	$(BIN)/python -m benchmarks.real_calibration $(RUNCOMPARE_CORPUS)/reruns

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

screenshots: $(INSTALLED)
	RUNCOMPARE_SCREENSHOTS=docs/images $(BIN)/pytest tests/e2e -k browser

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "runcompare needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
