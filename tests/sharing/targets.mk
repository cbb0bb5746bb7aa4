.PHONY: test-sharing

# Kills or stops the owner 45 times, where `make test` does so thrice.
test-sharing: .venv/.test
	LSMKV_TAKEOVERS=45 $(BIN)/pytest -q tests/sharing -k owners_killed
