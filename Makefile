PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-engines lint test-install benchmarks

demo: $(VENV)/.run
	$(BIN)/predecide predict examples/fills.csv grams --model normal --by line --below 498
	@echo
	$(BIN)/predecide decide examples/fills.csv grams --model normal --by line --about mean --threshold 501 \
		--loss linear --if-above run --if-below adjust --cost-if-wrong adjust=1 --cost-if-wrong run=10..40

test: $(VENV)/.test
	$(BIN)/pytest -n auto

# Dask, DuckDB and Spark, all on this machine. Spark needs Java 17 or later.
test-engines: $(VENV)/.test-engines
	$(BIN)/pytest tests/engines

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Install from a wheel and from a git URL, and run each outside the checkout.
test-install: $(VENV)/.run
	PYTHON=$(PYTHON) sh tests/install.sh

benchmarks: $(VENV)/.benchmarks
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

# The environment with one of the extras of pyproject.toml.
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
