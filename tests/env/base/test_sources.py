import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import shapes_env
from shapes_env.base.sources import source_digest


@pytest.fixture
def copy(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(shapes_env.__file__).parent, tmp_path / "shapes_env", ignore=ignored)


def digest_of(copy, after_import=""):
    script = f"""
import os, shapes_env
{after_import}
from shapes_env.base.sources import source_digest
print(source_digest("shapes_env.rules"))
"""
    return subprocess.run([sys.executable, "-c", script], cwd=copy.parent, capture_output=True, text=True)


def test_a_copy_has_the_same_digest_until_any_file_of_it_is_edited(copy):
    assert digest_of(copy).stdout.strip() == source_digest("shapes_env.rules")
    edited = copy / "engine" / "kernels" / "turn.py"
    edited.write_text(edited.read_text() + "\n")
    os.utime(edited, (1e9, 1e9))
    assert digest_of(copy).stdout.strip() not in ("", source_digest("shapes_env.rules"))


def test_an_edit_between_importing_shapes_and_its_first_kernel_changes_the_digest(copy):
    touched = digest_of(copy, "import time; os.utime('shapes_env/rules.py', (time.time(), time.time()))")
    assert touched.stdout.strip() not in ("", source_digest("shapes_env.rules"))


def test_a_package_without_source_has_no_digest(copy):
    compileall.compile_dir(copy, quiet=1, legacy=True)
    for path in list(copy.rglob("*.py")):
        path.unlink()
    assert "has no source files" in digest_of(copy).stderr
