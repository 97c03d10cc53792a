PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# The real graphs are read from here when the folder exists. Without it, their tests skip.
BGAT_PYRO_DATA ?= $(wildcard $(abspath ../shared/data))
ifneq ($(BGAT_PYRO_DATA),)
export BGAT_PYRO_DATA
endif

.PHONY: demo test lint bench

demo: $(VENV)/installed
	$(BIN)/bgat-pyro demo

# Each test worker keeps to one thread, so that the workers do not compete for cores.
test: $(VENV)/installed
	OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# mypy resolves bgat_pyro.models and bgat_pyro.inference only in the layout that is installed.
lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R bgat_pyro build/typed && cp -R models inference build/typed/bgat_pyro
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache bgat_pyro

bench: $(VENV)/installed
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/command_line.py
	$(BIN)/python benchmarks/low_level.py

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
