.PHONY: test-sql test-phoenix

SEED ?= 1000
SECONDS ?= 60

test-sql: .venv/.test
	$(BIN)/python -m tests.sql.comparison $(SEED) $(SECONDS)

test-phoenix: .venv/.test
	$(BIN)/python -m tests.sql.phoenix
