PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-kernels lint benchmarks studies

demo: $(VENV)/installed-base
	$(BIN)/lazybag demo

test: $(VENV)/installed-test
	$(BIN)/pytest -q $(TESTS)

# The kernels' tests again: with every load and store checked, and with the short vectors of a processor without AVX.
KERNEL_TESTS := tests/kernels tests/estimators/test_net.py tests/inference/test_prediction.py --ignore tests/kernels/test_compiling.py
test-kernels: $(VENV)/installed-test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q $(KERNEL_TESTS)
	NUMBA_CPU_NAME=generic $(BIN)/pytest -q $(KERNEL_TESTS)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(VENV)/installed-bench
	for part in suite field more_time regression copies online interfaces features corners scale; do $(BIN)/python -m benchmarks.$$part || exit 1; done

studies: $(VENV)/installed-test
	$(BIN)/python -m studies

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
