"""A real S3 server for tests and benchmarks: SeaweedFS, with every port on loopback.

`make seaweedfs` installs it in .tools/. While a `Seaweed` is entered, the environment leads S3
clients to it and to nothing else.
"""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

HOST = "127.0.0.1"
BUCKET = "lsmkv"
KEY, SECRET = "loopback-test-key", "loopback-test-secret"
WEED = Path(__file__).resolve().parents[2] / ".tools/seaweedfs/bin/weed"

_PARTS = ("master", "volume", "filer", "s3")


class Seaweed:
    def __init__(self, folder):
        if not WEED.exists():
            raise FileNotFoundError("SeaweedFS is not installed; run `make seaweedfs`")
        self._folder = Path(folder)
        names = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
        self._ports = dict(zip(names, _free_ports(len(names))))
        self.port = self._ports["s3.port"]
        self.endpoint = f"http://{HOST}:{self.port}"

    def __enter__(self):
        self._folder.mkdir(parents=True, exist_ok=True)
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        user = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        with ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, environment(self.endpoint), clear=True))
            self.client = self._client()
            stack.callback(self.kill)
            self.start()
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._exit.close()

    def _client(self):
        import fsspec.config
        import s3fs

        fsspec.config.conf.pop("s3", None)  # the user's own settings would outrank the environment
        return s3fs.S3FileSystem(
            endpoint_url=self.endpoint,
            key=KEY,
            secret=SECRET,
            skip_instance_cache=True,
            use_listings_cache=False,
        )

    def start(self):
        """Returns once it stores objects. After `kill`, it has what it had."""
        command = [
            *(WEED, "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}"),
            *("-master.telemetry=false", "-master.peers=none"),
            *("-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]
        log = self._folder / "log"
        with open(log, "a") as output:
            self._process = subprocess.Popen(
                command, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        deadline = time.monotonic() + 90
        while not self._stores():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.2)

    def _stores(self):
        with suppress(OSError):
            socket.create_connection((HOST, self.port)).close()
            self.client.makedirs(BUCKET, exist_ok=True)
            for _ in range(3):  # a new master takes one write, and then none for 15 seconds
                self.client.pipe_file(f"{BUCKET}/ready", bytes(1 << 16))
            return True
        return False

    def kill(self):
        self._process.kill()
        self._process.wait()
        for part in _PARTS:  # no option moves these
            port = self._ports[f"{part}.port.grpc"]
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def freeze(self):
        """It keeps its connections and answers nothing, until `thaw`."""
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)


def environment(endpoint):
    """This process's, with whatever could lead an S3 client elsewhere replaced."""
    foreign = ("AWS_", "FSSPEC_", "S3FS_", "WEED_")
    return {
        **{
            name: value
            for name, value in os.environ.items()
            if not name.startswith(foreign) and not name.lower().endswith("_proxy")
        },
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def _free_ports(count):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]
