.PHONY: test-model

# Many new random histories, in place of the few repeatable ones of `make test`.
test-model: .venv/.test
	LSMKV_MODEL_EXAMPLES=$${LSMKV_MODEL_EXAMPLES:-3000} $(BIN)/pytest -q -n 2 tests/model
