PYTHON ?= python3
MLFLOW_ENV ?= .venv/mlflow
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test test-live test-mlflow test-faults calibrate lint format install screenshots

demo: $(INSTALLED)
	$(BIN)/runcompare demo $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -n 2 $(ARGS)

test-live: $(INSTALLED)
	@test -n "$$OPENAI_BASE_URL" || { echo "Set OPENAI_BASE_URL to an OpenAI-compatible server."; exit 2; }
	RUNCOMPARE_LIVE=1 $(BIN)/pytest tests/live/test_model.py $(ARGS)

test-mlflow: $(INSTALLED)
	test -x $(MLFLOW_ENV)/bin/mlflow || { $(PYTHON) -m venv $(MLFLOW_ENV) && $(MLFLOW_ENV)/bin/pip install --quiet 'mlflow>=3.18,<4'; }
	RUNCOMPARE_MLFLOW_ENV=$(MLFLOW_ENV) $(BIN)/pytest tests/live/test_mlflow.py $(ARGS)

test-faults: $(INSTALLED)
	RUNCOMPARE_FULL_FAULTS=1 $(BIN)/python -m tests.support.postgresql $(BIN)/pytest tests/test_faults.py -s $(ARGS)

calibrate: $(INSTALLED)
	$(BIN)/python -m benchmarks.calibration $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

screenshots: $(INSTALLED)
	RUNCOMPARE_SCREENSHOTS=docs/images $(BIN)/pytest tests/test_demo.py -k browser

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "runcompare needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
