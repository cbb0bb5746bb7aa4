PYTHON ?= python3
BIN := .venv/bin

# Hundreds of tests start Python, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long lint bench clean

demo: .venv/.sql
	$(BIN)/lsmkv demo

test: .venv/.test
	$(BIN)/pytest -q -n 3 --dist worksteal

test-long: .venv/.test
	$(BIN)/pytest -q -m "long and not hbase"

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.test .venv/.bench
	$(BIN)/python -m bench $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.sql .venv/.test .venv/.lint .venv/.bench: .venv/.%: setup.cfg | $(BIN)/python
	$(BIN)/pip install -q --no-compile -e '.[$*]'
	touch $@

# Targets that need a server or a long run stand beside the tests that they run.
include $(wildcard tests/*/targets.mk)
