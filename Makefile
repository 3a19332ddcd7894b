PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint haproxy-trial apache-trial docs peers

demo: .venv/installed
	$(BIN)/trimtab demo $(ARGS)

# Four at a time on any machine: the tests against Apache mostly wait.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 4 --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

haproxy-trial: .venv/installed
	$(BIN)/python -m benchmarks.haproxy.trial $(ARGS)

apache-trial: .venv/installed
	$(BIN)/python -m benchmarks.apache.trial $(ARGS)

docs: .venv/installed
	$(BIN)/python docs/write_options.py > docs/options.md

peers: .venv/installed
	$(PIP) --editable '.[peers]'
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.peers $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Trimtab needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch $@ .venv/installed
