.PHONY: phoenix-jars test-sql test-phoenix

SEED ?= 1000
SEEDS ?= 15

test-sql: .venv/.test
	$(BIN)/python -m tests.sql.comparison $(SEED) $(SEEDS)

phoenix-jars: hbase-jars
	$(PYTHON) -c 'from tests.sql import phoenix; phoenix.jars()'

test-phoenix: .venv/.test phoenix-jars
	$(BIN)/python -m tests.sql.phoenix
