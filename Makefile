PYTHON ?= python3
BIN := .venv/bin
# The version that the tests run on. It is installed first, so that pip keeps it.
TORCH ?= torch==2.13.0
DEMO_MODEL ?= local:ibm-granite/granite-4.0-350m

.PHONY: demo test lint

demo: .venv/.installed
	@echo "Sharding 20 SQL questions, which are easy on purpose, and asking a small model to answer them."
	$(BIN)/sharder build custom --starter --redraft
	$(BIN)/sharder eval custom-starter --model $(DEMO_MODEL) --settings full,concat,sharded \
		--runs 1 --temperature 0 --concurrency 64 --out runs/demo
	$(BIN)/sharder report runs/demo --html runs/demo/report.html
	$(BIN)/sharder explain runs/demo --sample 1

test: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
