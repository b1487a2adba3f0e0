PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WORKERS ?= 6
KILLS ?= 1000
FAULTS ?= 1000
CUTS ?= 10
SCENARIOS ?= 100000
SEED ?= 1
TARGETS ?= commands buttons streams crontabs invitations packets
CPU_SECONDS ?= 120
APART := --ignore tests/agents --ignore tests/cookbook --ignore tests/vm

.PHONY: picture demo demo-lowest test test-without test-tdlib test-agents test-cookbook test-vm simulate crash-test fleet-crash-test fuzz bench lint

demo: $(VENV)/installed
	@$(BIN)/runvigil demo

demo-lowest: $(VENV)/lowest/installed
	@$(VENV)/lowest/bin/runvigil demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -rfEs -n $(WORKERS) --dist worksteal $(APART) --ignore tests/tdlib

test-without: $(VENV)/installed-dev
	$(BIN)/python -m tests.without "$(FEATURE)" -q -rfEs -n $(WORKERS) --dist worksteal $(TESTS)

test-tdlib: $(VENV)/installed-tdlib
	WITH_TDLIB=1 $(BIN)/pytest -q -rfEs -n $(WORKERS) --dist worksteal $(APART) $(TESTS)

test-agents: $(VENV)/installed-dev
	tests/agents/install.sh
	tests/agents/isolated.sh $(BIN)/python -m pytest -q tests/agents

test-vm: $(VENV)/installed-dev
	tests/vm/build.sh
	CUTS=$(CUTS) SEED=$(SEED) $(BIN)/pytest -v -rP tests/vm

test-cookbook: $(VENV)/installed-dev
	COLD_STARTS=1 $(BIN)/pytest -q tests/cookbook

simulate: $(VENV)/installed-dev
	$(BIN)/python -m tests.simulation --scenarios $(SCENARIOS) --first $(SEED)

crash-test: $(VENV)/installed
	$(BIN)/python -m tests.crash --kills $(KILLS) --seed $(SEED)

fleet-crash-test: $(VENV)/installed-dev
	$(BIN)/python -m tests.fleet_crash --faults $(FAULTS) --seed $(SEED)

fuzz: $(VENV)/installed-fuzz
	@status=0; for target in $(TARGETS); do \
		$(BIN)/python -m tests.fuzz $$target --seconds $(CPU_SECONDS) --seed $(SEED) || status=1; \
	done; exit $$status

picture: $(VENV)/installed
	$(BIN)/python docs/picture.py

bench: $(VENV)/bench/installed
	@$(VENV)/bench/bin/python -m tests.bench $(ROWS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "runvigil needs Python 3.11 or newer, and '$(PYTHON)' is older or missing."; \
		echo "Name a newer one, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e .
	@touch $@

# Without the tools, as a user has it. Beside their click, httpx imports 4 MB of its own command line.
$(VENV)/bench/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv $(VENV)/bench
	$(VENV)/bench/bin/pip install -q --disable-pip-version-check -c constraints.txt -e '.[fleet]'
	@touch $@

# Each dependency at the floor that pyproject.toml gives it.
$(VENV)/lowest/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m venv --clear $(@D)
	sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\([^"]*\)".*/\1==\2/p' pyproject.toml > $(@D)/floors.txt
	$(@D)/bin/pip install -q --disable-pip-version-check -r $(@D)/floors.txt -e .
	@touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@ $(VENV)/installed

# Not in the dev extra, since it has no wheel for every Python and system.
$(VENV)/installed-fuzz: $(VENV)/installed-dev
	$(BIN)/pip install -q --disable-pip-version-check 'atheris>=3'
	@touch $@

# Not in the dev extra, since it is a large library that one target needs.
$(VENV)/installed-tdlib: $(VENV)/installed-dev
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt tdjson
	@touch $@
