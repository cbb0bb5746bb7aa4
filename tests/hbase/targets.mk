.PHONY: hbase hbase-stop test-hbase

hbase:
	$(PYTHON) -m tests.hbase.cluster start

hbase-stop:
	$(PYTHON) -m tests.hbase.cluster stop

test-hbase: .venv/.test
	$(BIN)/python -m tests.hbase.cluster run $(BIN)/pytest -q -m hbase
