PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-kernels lint benchmarks studies

demo: .venv/installed-base
	$(BIN)/lazybag demo

test: .venv/installed-test
	$(BIN)/pytest -q

# The kernels' tests again: with every load and store checked, and with the short vectors of a processor without AVX.
KERNEL_TESTS := tests/kernels tests/estimators/test_net.py tests/inference/test_prediction.py --ignore tests/kernels/test_compiling.py
test-kernels: .venv/installed-test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q $(KERNEL_TESTS)
	NUMBA_CPU_NAME=generic $(BIN)/pytest -q $(KERNEL_TESTS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: .venv/installed-bench
	for part in suite field more_time regression copies online interfaces features corners scale; do $(BIN)/python -m benchmarks.$$part || exit 1; done

studies: .venv/installed-test
	$(BIN)/python -m studies

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
