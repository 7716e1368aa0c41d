PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OUT ?= pages.jsonl
# Through the environment, so that the shell reads no character of a URL as its own.
override URL := $(value URL)
export URL

.PHONY: help crawl test test-all lint test-compose chaos bench

help:
	@echo "make crawl URL=example.com   crawl a site into pages.jsonl (more flags: ARGS=...)"
	@echo "make test                    run the tests"
	@echo "make test-all                the same, with their slow variants"
	@echo "make lint                    ruff, mypy and the import rules"
	@echo "make test-compose            run docker-compose.yml for real"
	@echo "make chaos                   seeded kills, freezes and outages (ARGS=...)"
	@echo "make bench                   measure against other crawlers (ARGS=...)"

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[all,dev]'
	@touch $@ $(VENV)/.installed

crawl: $(VENV)/.installed
	@test -n "$$URL" || { echo "Name a site: make crawl URL=https://example.com" >&2; exit 2; }
	@$(BIN)/crawler run "$$URL" -o "$(OUT)" $(ARGS)

test: $(VENV)/.installed-dev
	@sh tests/install-redis.sh
	$(BIN)/pytest -n 3 $(ARGS)

test-all:
	$(MAKE) test ARGS="-m 'not compose' $(ARGS)"

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-compose: $(VENV)/.installed-dev
	$(BIN)/pytest -m compose tests/compose $(ARGS)

chaos: $(VENV)/.installed-dev
	@sh tests/install-redis.sh
	$(BIN)/python -m tests.chaos $(ARGS)

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)
