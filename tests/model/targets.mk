.PHONY: test-model test-everyday

# Many new random histories, in place of the few repeatable ones of `make test`.
test-model: .venv/.test
	LSMKV_MODEL_EXAMPLES=$${LSMKV_MODEL_EXAMPLES:-3000} $(BIN)/pytest -q -n 2 -m 'not hbase' tests/model

# More and longer histories of everyday tables than `make test` has time for.
test-everyday: .venv/.test
	LSMKV_EVERYDAY_SEEDS=$${LSMKV_EVERYDAY_SEEDS:-8:56} $(BIN)/pytest -q -n 2 -m 'not hbase' tests/model/test_everyday.py
