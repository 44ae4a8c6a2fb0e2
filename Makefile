PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks gpu docs

demo: .venv/requirements.installed
	$(BIN)/python -m examples.demo

test: lint
	$(BIN)/pytest -q -n 2

lint: .venv/requirements-dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/requirements-dev.installed
	$(BIN)/python -m benchmarks

gpu: .venv/requirements-dev.installed
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("Torch sees no GPU.")'
	$(BIN)/pytest -q -m gpu
	$(BIN)/python -m benchmarks --only gpu

docs: .venv/requirements.installed
	$(BIN)/python -m docs.generate_flags

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: %.txt requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install -r $<
	touch $@
