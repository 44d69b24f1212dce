PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest-sqlite test-newest-python install lint reference benchmark

demo: .venv/has-runtime
	@$(BIN)/python -m demo

# The tests mostly wait for servers and delays, so more of them run at once than there are cores.
test: install
	$(BIN)/python -m compileall -q crawlproj
	$(BIN)/pytest -q -n 4 --dist worksteal

# The store's tests on the oldest SQLite that the README names. It needs Linux and micromamba.
# Python is linked against functions that the old library lacks, so the system's is loaded behind it.
OLDEST_SQLITE := 3.35.2
OLDEST_PREFIX := $(CURDIR)/.venv/sqlite-$(OLDEST_SQLITE)
WITH_OLDEST = LD_PRELOAD="$(OLDEST_PREFIX)/lib/libsqlite3.so.0 $$(/sbin/ldconfig -p | awk '/libsqlite3.so.0/ {print $$NF; exit}')"

test-oldest-sqlite: install
	test -d $(OLDEST_PREFIX) || micromamba create -qy -p $(OLDEST_PREFIX) -c conda-forge sqlite=$(OLDEST_SQLITE)
	$(WITH_OLDEST) $(BIN)/python -c 'import sqlite3; assert sqlite3.sqlite_version == "$(OLDEST_SQLITE)"'
	$(WITH_OLDEST) $(BIN)/pytest -q -n 4 -k 'not postgresql' tests/store tests/upgrade tests/reports

# The unit tests on the newest Python that every library has a wheel for. It needs micromamba.
NEWEST_PYTHON := 3.14
NEWEST_PREFIX := $(CURDIR)/.venv/python-$(NEWEST_PYTHON)

test-newest-python:
	test -d $(NEWEST_PREFIX) || micromamba create -qy -p $(NEWEST_PREFIX) -c conda-forge python=$(NEWEST_PYTHON) pip
	$(NEWEST_PREFIX)/bin/pip install --quiet --disable-pip-version-check --no-compile -r requirements.txt hypothesis pytest pytest-xdist
	$(NEWEST_PREFIX)/bin/pytest -q -n 4 --dist worksteal tests/unit

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/has-runtime
	$(BIN)/python -m docs.make_reference

benchmark: install
	$(BIN)/python -m benchmarks.first_crawl
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.reports
	$(BIN)/python -m benchmarks.linkcheck
	$(BIN)/python -m benchmarks.search
	$(BIN)/python -m benchmarks.dashboard
	$(BIN)/python -m benchmarks.addon
	$(BIN)/python -m benchmarks.chains
	$(BIN)/python -m benchmarks.feeds
	$(BIN)/python -m benchmarks.repos
	$(BIN)/python benchmarks/revisit.py --mix static
	$(BIN)/python benchmarks/revisit.py --mix busy

install: .venv/has-extras

.venv/has-runtime: requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/has-extras: .venv/has-runtime
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dashboard,mcp,postgresql,scrapyd,xmpp,dev]'
	@touch $@
