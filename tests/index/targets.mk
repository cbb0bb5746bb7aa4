.PHONY: test-index

test-index: .venv/.test
	INDEX_SEEDS=60 $(BIN)/pytest -q -n 2 -m 'not hbase' tests/index/test_same_answers.py tests/index/test_hbase.py
