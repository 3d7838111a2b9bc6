PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo demo-kafka test test-wheel lint faults bench constraints

demo: .venv/installed
	@$(BIN)/bayestream demo

demo-kafka: .venv/installed
	@$(BIN)/bayestream demo --kafka

test: lint
	$(BIN)/pytest

# The demos, from a wheel in a new environment, away from the checkout.
test-wheel: .venv/installed-dev
	$(BIN)/pytest -m wheel

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/installed-dev
	$(BIN)/pytest -m '' tests/faults

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.throughput $(ARGS)

# Pins the newest versions that pyproject.toml allows, for every supported Python.
constraints: .venv/installed
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --upgrade \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv" >&2
	@$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev,bench]'
	@touch $@
