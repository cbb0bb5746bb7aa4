.PHONY: chromium test-browser screenshot

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

chromium:
	command -v $(or $(CHROMIUM),chromium) || { $(SUDO) apt-get update -qq && \
		$(SUDO) apt-get install -y -qq --no-install-recommends chromium fonts-inter fonts-dejavu-core; }

.venv/.browser: setup.cfg | $(BIN)/python
	$(BIN)/pip install -q -e '.[browser]'
	touch $@

test-browser: .venv/.test .venv/.browser chromium
	$(BIN)/pytest -q -m browser tests/inspector

screenshot: .venv/.test .venv/.browser chromium
	$(BIN)/python -m tests.inspector.screenshot $(ARGS)
