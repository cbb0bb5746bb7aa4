.PHONY: test-lowest

LOWEST := .tools/lowest

# Each `name>=version` of setup.cfg, at exactly that version.
$(LOWEST)/installed: setup.cfg
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -n 's/^ *\([a-z0-9_-]*\)>=/\1==/p' setup.cfg > $(LOWEST)/versions.txt
	$(LOWEST)/bin/pip install -q --no-compile -c $(LOWEST)/versions.txt -e '.[all]' \
		crcmod happybase hypothesis pandas pillow pytest pytest-timeout pytest-xdist
	touch $@

# For each dependency, the tests that lean on it most.
test-lowest: $(LOWEST)/installed
	AWS_EC2_METADATA_DISABLED=true $(LOWEST)/bin/pytest -q -n 2 -m 'not hbase' -k 'not oss' \
		tests/formats tests/fixtures tests/shell/test_terminal.py tests/cli/test_stats.py \
		tests/client/test_http.py tests/server/test_happybase.py tests/cold/test_clients.py \
		tests/inspector/test_guards.py
