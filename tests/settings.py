"""The real settings, on a throw-away folder. `DATABASE_URL` picks PostgreSQL."""

import atexit
import os
import shutil
import tempfile

_folder = tempfile.mkdtemp(prefix="rotwatch-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith(("ROTWATCH_", "CELERY_"))]:
    if _name != "ROTWATCH_SAMPLES":
        del os.environ[_name]
os.environ["ROTWATCH_DATA_DIR"] = _folder
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from rotwatch.settings import *  # noqa: E402, F403
from rotwatch.settings import DATABASES  # noqa: E402

# A file, as in production: an in-memory database locks differently.
DATABASES["default"]["TEST"] = {
    "NAME": f"{_folder}/test.sqlite3"
    if "sqlite" in DATABASES["default"]["ENGINE"]
    else f"test_rotwatch_{os.getpid()}"
}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
