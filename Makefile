PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV ?= uv
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.13

# Only the modules that get imported are compiled to bytecode, once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-bounds bench dist-check clean

demo: $(VENV)/has-gym
	$(BIN)/fastil compare

test: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --maxprocesses 4
	$(MAKE) test-bounds

# The kernels again, with bounds checking and for a processor with no wide vectors.
test-bounds: $(VENV)/has-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CPU_NAME=generic $(BIN)/pytest -q -n auto --maxprocesses 4 tests/kernels

bench: $(VENV)/has-bench
	$(BIN)/pytest bench $(ARGS)

# Installs what pip arguments $(2) name on Python $(1), with no extras, and runs the smoke test.
define smoke
	$(UV) venv --quiet --clear --python $(1) build/smoke
	$(UV) pip install --quiet --python build/smoke $(2)
	build/smoke/bin/python -I tests/robustness/smoke.py
endef

dist-check:
	$(UV) build --quiet --clear --out-dir dist
	$(call smoke,$(OLDEST_PYTHON),--resolution lowest-direct -r pyproject.toml dist/*.whl)
	$(call smoke,$(OLDEST_PYTHON),dist/*.whl)
	$(call smoke,$(OLDEST_PYTHON),dist/*.tar.gz)
	$(call smoke,$(NEWEST_PYTHON),dist/*.whl)
	$(call smoke,$(NEWEST_PYTHON),dist/*.tar.gz)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@

clean:
	rm -rf $(VENV) build dist *.egg-info
