PYTHON ?= python3
BIN := .venv/bin
KILLS ?= 1000
SEED ?= 1

.PHONY: picture demo test test-agents crash-test bench lint

demo: .venv/installed
	@$(BIN)/runvigil demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n 4 --ignore tests/agents

test-agents: .venv/installed-dev
	tests/agents/install.sh
	tests/agents/isolated.sh $(BIN)/python -m pytest -q tests/agents

crash-test: .venv/installed
	$(BIN)/python -m tests.crash --kills $(KILLS) --seed $(SEED)

picture: .venv/installed
	$(BIN)/python docs/picture.py

bench: .venv/bench/installed
	@.venv/bench/bin/python -m tests.bench $(ROWS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "runvigil needs Python 3.11 or newer, and '$(PYTHON)' is older or missing."; \
		echo "Name a newer one, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e .
	@touch $@

# Without the tools, as a user has it. Beside their click, httpx imports 4 MB of its own command line.
.venv/bench/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv .venv/bench
	.venv/bench/bin/pip install -q --disable-pip-version-check -c constraints.txt -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@ .venv/installed
