PYTHON ?= python3
BIN := .venv/bin
MAKEFLAGS += --no-print-directory

.PHONY: demo check test lint types style bytecode benchmarks baselines gpu docs site

demo: .venv/requirements.installed
	$(BIN)/python -m examples.demo

# What to run before each commit.
check: .venv/requirements-dev.installed
	$(MAKE) -j 2 lint bytecode
	$(BIN)/pytest -q -n 2 -m "not slow"

# What CI runs.
test: .venv/requirements-dev.installed
	$(MAKE) -j 2 lint bytecode site
	$(BIN)/pytest -q -n 2

lint: types style

types: .venv/requirements-dev.installed
	$(BIN)/mypy

style: .venv/requirements-dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

# Many tests start a Python process, which is quicker if our code is already compiled.
bytecode: | $(BIN)/python
	$(BIN)/python -m compileall -q gradus

benchmarks: .venv/requirements-dev.installed
	$(BIN)/python -m benchmarks

baselines: .venv/requirements.installed
	$(BIN)/python -m gradus.experiments.reproduction.shipping results/reproduce

gpu: .venv/requirements-dev.installed
	$(BIN)/python -m benchmarks.gpu_checks

docs: .venv/requirements-dev.installed
	$(BIN)/python -m docs.generate_flags
	$(MAKE) site

# A broken link or anchor fails the build.
site: .venv/requirements-dev.installed
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: %.txt requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install -r $<
	touch $@
