.PHONY: test-crash soak

test-crash: .venv/.test
	LSMKV_EVERY_STEP=1 $(BIN)/pytest -q -n 2 -m 'not hbase' tests/crash

# For example: make soak ARGS='--minutes 60'
soak: .venv/.test
	$(BIN)/python -m tests.crash.soak $(ARGS)
