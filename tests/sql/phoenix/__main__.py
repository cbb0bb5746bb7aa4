import sys

from tests.hbase import cluster
from tests.sql.phoenix import HERE, SETTINGS, jars

checks = [sys.executable, "-m", "pytest", "-q", HERE / "checks.py", *sys.argv[1:]]
sys.exit(cluster.run(checks, jars(), SETTINGS))
