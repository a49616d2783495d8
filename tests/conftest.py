import os
import subprocess
import sys

import pytest
from hypothesis import settings

# The tests run side by side, one process to a core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def solution_cache(request):
    """Solutions go to the project's own test cache, shared by all workers, and never to the user's."""
    os.environ.setdefault("SHAPES_CACHE_DIR", str(request.config.cache.mkdir("solutions")))


@pytest.fixture
def shapes(tmp_path):
    """Runs the real command in a temporary folder, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-P", "-m", "shapes_app", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, **{"cwd": tmp_path} | options)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run
