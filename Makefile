PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks studies

demo: .venv/installed-base
	$(BIN)/lazybag demo

test: .venv/installed-test
	$(BIN)/pytest -q

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: .venv/installed-bench
	for part in suite field online interfaces scale; do $(BIN)/python -m benchmarks.$$part || exit 1; done

studies: .venv/installed-test
	$(BIN)/python -m studies

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
