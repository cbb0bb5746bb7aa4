.PHONY: hbase hbase-stop hbase-jars test-hbase test-judge test-thrift

hbase:
	$(PYTHON) -m tests.hbase.cluster start

hbase-stop:
	$(PYTHON) -m tests.hbase.cluster stop

hbase-jars:
	$(PYTHON) -m tests.hbase.cluster build

test-hbase: test-judge test-thrift

# The judge's HBase is its own, on free ports, so these two can run side by side.
test-judge: .venv/.test hbase-jars
	$(BIN)/pytest -q -m hbase tests/hbase

test-thrift: .venv/.test hbase-jars
	$(BIN)/python -m tests.hbase.cluster run $(BIN)/pytest -q -m hbase --ignore tests/hbase
