PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.13

# Only the modules that get imported are compiled to bytecode, once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint test-all test-bounds bench dist-check clean

demo: $(VENV)/has-gym
	$(BIN)/fastil compare

# Side by side, so that no core idles. Each one's output is shown when it ends.
test: $(VENV)/has-test
	$(MAKE) -j 3 $(if $(filter output-sync,$(.FEATURES)),--output-sync) lint test-all test-bounds

lint: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-all: $(VENV)/has-test
	$(BIN)/pytest -n auto --maxprocesses 4

# The kernels again, with bounds checking and for a processor with no wide vectors.
# One process, since each would compile the helpers for itself.
test-bounds: $(VENV)/has-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CPU_NAME=generic $(BIN)/pytest -q -p no:cacheprovider tests/kernels

bench: $(VENV)/has-bench
	$(BIN)/pytest bench $(ARGS)

# Installs what pip arguments $(2) name on Python $(1), with no extras, and runs the smoke test.
define smoke
	$(BIN)/uv venv --quiet --clear --python $(1) build/smoke
	$(BIN)/uv pip install --quiet --python build/smoke $(2)
	build/smoke/bin/python -I tests/robustness/smoke.py
endef

dist-check: | $(BIN)/uv
	$(BIN)/uv build --quiet --clear --out-dir dist
	$(call smoke,$(OLDEST_PYTHON),--resolution lowest-direct -r pyproject.toml dist/*.whl)
	$(call smoke,$(OLDEST_PYTHON),dist/*.whl)
	$(call smoke,$(OLDEST_PYTHON),dist/*.tar.gz)
	$(call smoke,$(NEWEST_PYTHON),dist/*.whl)
	$(call smoke,$(NEWEST_PYTHON),dist/*.tar.gz)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/has-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --system-certs --python $(VENV) --editable ".[$*]"
	touch $@

clean:
	rm -rf $(VENV) build dist *.egg-info
