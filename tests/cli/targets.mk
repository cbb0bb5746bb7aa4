.PHONY: test-install

test-install: .venv/.test
	PYTHON=$(abspath $(BIN)/python) tests/cli/install_check.sh
