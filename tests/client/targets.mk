.PHONY: test-races

# Stops a worker at each of its calls, where `make test` takes every seventh.
test-races: .venv/.test
	LSMKV_EVERY_STEP=1 $(BIN)/pytest -q -m 'not hbase' tests/client/test_races.py
