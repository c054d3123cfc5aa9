"""`python -m tests.support.with_postgres COMMAND...` runs it on a throw-away PostgreSQL."""

import os
import subprocess
import sys
from contextlib import closing

from tests.support.services import Postgres

if __name__ == "__main__":
    with closing(Postgres()) as cluster:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "DATABASE_URL": cluster.url}))
