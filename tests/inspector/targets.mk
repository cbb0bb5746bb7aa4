.PHONY: chromium firefox test-browser screenshot

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

chromium:
	command -v $(or $(CHROMIUM),chromium) || { $(SUDO) apt-get update -qq && \
		$(SUDO) apt-get install -y -qq --no-install-recommends chromium fonts-inter fonts-dejavu-core; }

firefox:
	command -v $(or $(FIREFOX),firefox-esr) || command -v firefox || { $(SUDO) apt-get update -qq && \
		$(SUDO) apt-get install -y -qq --no-install-recommends firefox-esr; }

.venv/.browser: setup.cfg | $(BIN)/python
	$(BIN)/pip install -q -e '.[browser]'
	touch $@

test-browser: .venv/.test .venv/.browser chromium firefox
	$(BIN)/pytest -q -m browser tests/inspector

screenshot: .venv/.test .venv/.browser chromium
	$(BIN)/python -m tests.inspector.screenshot $(ARGS)
