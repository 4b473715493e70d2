PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(VENV)/bin

.PHONY: demo test test-engines test-oldest test-newest docs lint test-install benchmarks

demo: $(VENV)/.run
	$(BIN)/predecide predict examples/fills.csv grams --by line --below 498
	@echo
	$(BIN)/predecide decide examples/fills.csv grams --by line --about mean --threshold 501 \
		--loss linear --if-above run --if-below adjust --cost-if-wrong adjust=1 --cost-if-wrong run=10..40

test: $(VENV)/.test
	$(BIN)/pytest -n auto

# Dask, DuckDB and Spark, all on this machine. Spark needs Java 17 or later.
test-engines: $(VENV)/.test-engines
	$(BIN)/pytest tests/engines

# The oldest release of each dependency that the package allows. Run it with Python 3.11.
test-oldest:
	$(MAKE) test VENV=.venv-oldest CONSTRAINTS=constraints-oldest.txt

# The newest of everything. Run it with the newest Python, named as PYTHON=.
test-newest:
	$(MAKE) test VENV=.venv-newest CONSTRAINTS=/dev/null

docs: $(VENV)/.docs
	$(BIN)/zensical build --strict --clean

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tests/typed_examples.py
	$(BIN)/lint-imports
	$(BIN)/python tests/import_circles.py

# Install from a wheel and from a git URL, and run each outside the checkout.
test-install: $(VENV)/.run
	PYTHON=$(PYTHON) sh tests/install.sh

benchmarks: $(VENV)/.benchmarks
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint $(CONSTRAINTS) --editable .
	@touch $@

# The environment with one of the extras of pyproject.toml.
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint $(CONSTRAINTS) --editable ".[$*]"
	@touch $@
