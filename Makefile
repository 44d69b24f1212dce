PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install lint benchmark

demo: .venv/has-runtime
	@$(BIN)/python -m demo

# The tests mostly wait for servers and delays, so more of them run at once than there are cores.
test: install
	$(BIN)/pytest -q -n 4 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python -m benchmarks.first_crawl
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.reports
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
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dashboard,postgresql,scrapyd,xmpp,dev]'
	@touch $@
