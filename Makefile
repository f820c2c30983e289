# Everything is installed inside the checkout: .venv, and .tools for the agent binaries.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header

.PHONY: demo test test-slow lint docs lock

demo: .venv/local.stamp
	$(BIN)/skilleval demo

test: .venv/dev.stamp
	$(BIN)/pytest -m "not slow" --numprocesses auto --quiet

# Also needs npm, bubblewrap, socat, chromium, iproute2 and actionlint: see .ci/run.
test-slow: .venv/dev.stamp .venv/local.stamp .tools/agents.stamp
	$(BIN)/pytest -m slow --quiet

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict skilleval_action
	$(BIN)/lint-imports --no-cache

docs: .venv/dev.stamp
	$(BIN)/python docs/make_reference.py > docs/reference.md

# requirements.lock is what the action installs; constraints.txt pins the tools as well.
lock: $(BIN)/uv
	$(COMPILE) --extra cloud --generate-hashes --output-file requirements.lock
	$(COMPILE) --all-extras --group dev --no-annotate --constraint requirements.lock \
		--output-file constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable ".[cloud]" --group dev
	@touch $@

.venv/local.stamp: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable ".[local]"
	@touch $@

.tools/agents.stamp: $(wildcard skilleval_action/agents/*.py) | .venv/dev.stamp
	$(BIN)/python -m skilleval_action.agents.install .tools
	@touch $@
