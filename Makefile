PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: setup train test check bench

setup: $(VENV)/.ready

# Torch goes first, so that a CPU build can be chosen: make setup TORCH_INDEX=https://download.pytorch.org/whl/cpu
$(VENV)/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX)) torch
	$(INSTALL) --editable ".[dev]"
	touch $@

train: setup
	$(BIN)/shapes train $(ARGS)

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 $(ARGS)

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(INSTALL) --editable ".[bench]"
	$(BIN)/python -m benchmarks.speed $(ARGS)
