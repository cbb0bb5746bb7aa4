.PHONY: test-damage fuzz

FUZZ_SECONDS ?= 120

# Flips and cuts at every byte, where `make test` takes three in each block or record.
test-damage: .venv/.test
	LSMKV_EVERY_BYTE=1 $(BIN)/pytest -q -n 2 -m 'not hbase' tests/damage

fuzz: .venv/.test
	$(BIN)/pip install -q atheris
	$(BIN)/python -m tests.damage.fuzz decoders $(FUZZ_SECONDS)
	$(BIN)/python -m tests.damage.fuzz database $(FUZZ_SECONDS)
	$(BIN)/python -m tests.damage.fuzz filters $(FUZZ_SECONDS)
