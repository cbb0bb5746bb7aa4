.PHONY: lowest-python free-threaded-python test-lowest test-free-threaded

LOWEST := .tools/lowest
FREE_THREADED := .tools/free-threaded

lowest-python: $(LOWEST)/installed
free-threaded-python: $(FREE_THREADED)/installed

# Each `name>=version` of setup.cfg, at exactly that version.
$(LOWEST)/installed: setup.cfg
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -n 's/^ *\([a-z0-9_-]*\)>=/\1==/p' setup.cfg > $(LOWEST)/versions.txt
	$(LOWEST)/bin/pip install -q --no-compile -c $(LOWEST)/versions.txt -e '.[all]' \
		crcmod happybase hypothesis pandas pillow pytest pytest-timeout pytest-xdist
	touch $@

# For each dependency, the tests that lean on it most.
test-lowest: lowest-python
	AWS_EC2_METADATA_DISABLED=true $(LOWEST)/bin/pytest -q -m 'not hbase' -k 'not oss' \
		tests/formats tests/fixtures tests/shell/test_terminal.py tests/cli/test_stats.py \
		tests/client/test_http.py tests/server/test_happybase.py tests/cold/test_clients.py \
		tests/inspector/test_guards.py

$(FREE_THREADED)/installed: setup.cfg
	micromamba create -y -q -p $(CURDIR)/$(FREE_THREADED) --override-channels -c conda-forge \
		python-freethreading=3.14 pip
	$(FREE_THREADED)/bin/python -m pip install -q --only-binary :all: -e . pytest pytest-timeout
	touch $@

test-free-threaded: free-threaded-python
	$(FREE_THREADED)/bin/python -m tests.platforms.without_gil -q -m 'not hbase' \
		tests/engine/test_threads.py tests/replicas/test_beside_a_writer.py tests/platforms/parallel.py
