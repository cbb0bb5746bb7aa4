"""A real Apache HBase for the tests: where it listens, and how it is started and stopped.

    python -m tests.hbase.cluster build | start | stop | run COMMAND...

It needs Java 17, Maven and openssl. All its state is in .hbase/, and each start has no tables.
"""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

from tests.hbase import certificate

HOST = "127.0.0.1"
THRIFT1 = (HOST, 19090)
THRIFT2 = (HOST, 19091)
HTTP = (HOST, 19092)  # Thrift 2, as is the next
HTTPS = (HOST, 19093)
URL = f"hbase://{HOST}:{THRIFT2[1]}"
_SERVERS = THRIFT1, THRIFT2, HTTP, HTTPS

HERE = Path(__file__).resolve().parent
STATE = HERE.parents[1] / ".hbase"
_DATA = STATE / "data"
CERTIFICATE = _DATA / "certificate.pem"
_LOG = STATE / "hbase.log"
_PID = STATE / "pid"

# A JVM that lives for minutes spends more on its optimizing compiler than it gets back.
SHORT_RUN = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmn400m"]

# The parts of the JDK that HBase reaches into.
_OPENED = [
    "java.base/java.io",
    "java.base/java.lang",
    "java.base/java.lang.reflect",
    "java.base/java.nio",
    "java.base/java.util",
    "java.base/java.util.concurrent",
    "java.base/jdk.internal.misc",
    "java.base/jdk.internal.ref",
    "java.base/sun.nio.ch",
]


def running():
    return all(map(_listens, _SERVERS))


def require():
    """Fail, rather than skip, a test that needs HBase when there is none."""
    if not running():
        raise RuntimeError(f"No HBase listens on {URL}. Start it with `make hbase`.")


def classpath():
    """HBase's jars, and the settings with which a Java client finds this cluster."""
    jars = STATE / "classpath"
    pom = HERE / "pom.xml"
    if _stale(jars, [pom]):
        STATE.mkdir(exist_ok=True)
        print("Resolving Apache HBase with Maven", file=sys.stderr)
        goal = ["dependency:build-classpath", f"-Dmdep.outputFile={jars}"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", pom, *goal], check=True)
        jars.touch()
    return os.pathsep.join([str(HERE / "conf"), str(STATE / "classes"), jars.read_text().strip()])


def java(main, *arguments, path=(), options=()):
    """The command that runs a class against HBase's jars and the folders in `path`."""
    return [
        "java",
        *(f"--add-opens={package}=ALL-UNNAMED" for package in _OPENED),
        "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
        "-Djava.net.preferIPv4Stack=true",
        "-Dzookeeper.forceSync=no",
        "-Xmx3g",
        *options,
        *("-cp", os.pathsep.join([*map(str, path), classpath()])),
        main,
        *map(str, arguments),
    ]


def build():
    """Compile the Java sources beside this file, if they have changed."""
    sources = sorted(HERE.glob("java/*.java"))
    classes = STATE / "classes"
    if _stale(classes / "Standalone.class", sources):
        command = ["javac", "-proc:none", "-cp", classpath(), "-d", classes, *sources]
        subprocess.run(command, check=True)


def start(path=(), settings=None, options=()):
    """Start HBase in the background and wait for it. False if it was running already.

    `path` has jars and folders to put ahead of HBase's, and `settings` add to conf/hbase-site.xml.
    """
    STATE.mkdir(exist_ok=True)
    with open(STATE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _pid():
            if path or settings:
                sys.exit("HBase is running without these jars and settings: `make hbase-stop`.")
            return False
        for host, port in _SERVERS:
            if _listens((host, port)):
                sys.exit(f"Another program listens on {host}:{port}, where HBase would.")
        build()
        shutil.rmtree(_DATA, ignore_errors=True)
        certificate.make(_DATA)
        arguments = _DATA, *(port for _, port in _SERVERS), certificate.PASSWORD
        with open(_LOG, "w") as log:
            server = subprocess.Popen(
                java("Standalone", *arguments, path=[_site(settings), *path], options=options),
                cwd=STATE,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        _PID.write_text(str(server.pid))
        _wait(lambda: running() or server.poll() is not None)
        if not running():
            stop()
            sys.exit(f"HBase did not start. See {_LOG}.")
        return True


def stop():
    """End the process that start() began, and no other. Its tables are thrown away."""
    if pid := _pid():
        os.kill(pid, signal.SIGKILL)
        _wait(lambda: not _pid() and not any(map(_listens, _SERVERS)))
    _PID.unlink(missing_ok=True)
    shutil.rmtree(_DATA, ignore_errors=True)


def run(command, path=(), settings=None):
    """Run a command beside HBase, and leave HBase as it was found: running or not."""
    started = start(path, settings, SHORT_RUN)
    try:
        return subprocess.call(command)
    finally:
        if started:
            stop()


def _site(settings):
    """A folder with conf/hbase-site.xml and more settings. Of two with one name, the last holds."""
    site = ElementTree.parse(HERE / "conf" / "hbase-site.xml")
    for name, value in (settings or {}).items():
        setting = ElementTree.SubElement(site.getroot(), "property")
        ElementTree.SubElement(setting, "name").text = name
        ElementTree.SubElement(setting, "value").text = str(value)
    folder = STATE / "conf"
    folder.mkdir(exist_ok=True)
    site.write(folder / "hbase-site.xml")
    return folder


def _pid():
    """The recorded process, unless it has ended and its id may be another program's."""
    if not _PID.exists():
        return None
    pid = _PID.read_text()
    found = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True)
    return int(pid) if f"Standalone {_DATA} " in found.stdout else None


def _listens(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def _stale(product, sources):
    return not product.exists() or any(s.stat().st_mtime > product.stat().st_mtime for s in sources)


def _wait(done, seconds=300):
    deadline = time.monotonic() + seconds
    while not done() and time.monotonic() < deadline:
        time.sleep(0.25)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["start"]:
            start()
            print(f"HBase is running: Thrift 1 on {HOST}:{THRIFT1[1]}, Thrift 2 on {URL}")
        case ["build"]:
            build()
        case ["stop"]:
            stop()
        case ["run", *command] if command:
            sys.exit(run(command))
        case _:
            sys.exit(__doc__)
