.PHONY: test-sharing

test-sharing: .venv/.test
	LSMKV_TAKEOVERS=45 $(BIN)/pytest -q tests/sharing
