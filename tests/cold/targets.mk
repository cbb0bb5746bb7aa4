.PHONY: seaweedfs test-s3

seaweedfs: .tools/seaweedfs/bin/weed

.tools/seaweedfs/bin/weed:
	micromamba create -y -q -p $(CURDIR)/.tools/seaweedfs --override-channels -c conda-forge seaweedfs=4.18

.venv/.oss: | .venv/.test
	$(BIN)/pip install -q ossfs
	touch $@

# The tests start and stop the server themselves, since some of them kill it.
test-s3: .venv/.test .venv/.oss seaweedfs
	AWS_EC2_METADATA_DISABLED=true $(BIN)/pytest -q -m s3 tests/cold
