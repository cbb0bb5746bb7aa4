.PHONY: wine windows-python test-windows

WINDOWS := $(CURDIR)/.tools/windows

wine:
	command -v wine || { $(SUDO) apt-get update -qq && \
		$(SUDO) apt-get install -y -qq --no-install-recommends wine wine64; }

$(WINDOWS)/python/python.exe:
	micromamba create -y -q -p $(@D) --platform win-64 --override-channels -c conda-forge python=3.11

$(WINDOWS)/python/bcryptprimitives.dll: tests/windows/bcryptprimitives.def | $(WINDOWS)/python/python.exe
	ld -m i386pep --shared --entry 0 -o $@ $<

$(WINDOWS)/packages: tests/windows/requirements.txt
	rm -rf $@
	$(PYTHON) -m pip install -q --platform win_amd64 --python-version 3.11 --only-binary=:all: \
		--target $@ -r $<

windows-python: $(WINDOWS)/python/bcryptprimitives.dll $(WINDOWS)/packages

# Windows' own build of Python, under Wine. For example: make test-windows ARGS=tests/shell
test-windows: wine windows-python
	tests/windows/python -m pytest -q -m 'not hbase' -p tests.windows.plugin \
		$(or $(ARGS),@tests/windows/chosen.txt); \
		status=$$?; WINEPREFIX=$(WINDOWS)/prefix wineserver -k; exit $$status
