PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
export TAILRACE_TEST_TOOLS ?= $(HOME)/.cache/tailrace-test-tools

# The tests start hundreds of processes, each of which would otherwise compile the whole package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: example test test-all lint

example: $(VENV)/.installed
	$(BIN)/tailrace run examples/clicks.sql -p 1

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n 2 --ignore tests/system

# Also the tests that need servers, a browser or root. Each script installs one tool, unless it is there already.
# Real servers can be slow to come back on a small machine, so a test that fails is shown, and gets a second try.
test-all: test
	for script in tests/system/install/*.sh; do bash $$script || exit; done
	$(BIN)/pytest -q -rs tests/system || $(BIN)/pytest -q --last-failed tests/system

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p tailrace
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
