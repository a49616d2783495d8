"""The kernel cache and the compiler's surroundings, on a throwaway kernel that compiles at once."""

import importlib
import os
import shutil
import signal
import subprocess
import sys
import uuid
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest
from numba.core import event

from shapes_env import InputError
from shapes_env.base.cores import in_threads
from shapes_env.engine.kernels.cache import KERNELS, CacheFiles
from shapes_env.engine.kernels.jit import kernel

SOURCE = """
from shapes_env.engine.kernels.jit import inlined, kernel
from .constants import STEP

@kernel
def add(x):
    return x + STEP

@inlined
def half(x):
    return x / 2

@kernel
def quarter(x):
    return half(half(x))

@kernel
def left_of(pair):
    return pair.left
"""


class Project:
    def __init__(self, root):
        self.folder = root / f"package_{uuid.uuid4().hex}"
        self.cache = root / "cache"
        self.folder.mkdir()
        for name, source in {"__init__": "", "loops": SOURCE, "constants": "STEP = 1"}.items():
            self.write(name, source)

    def write(self, name, source):
        path = self.folder / f"{name}.py"
        path.write_text(source)
        os.utime(path, (1e9, 1e9))

    def load(self):
        """The kernels as a new process would find them."""
        for name in ("loops", "constants"):
            sys.modules.pop(f"{self.folder.name}.{name}", None)
        return importlib.import_module(f"{self.folder.name}.loops")

    def add(self, x):
        """The result, and whether it came from the cache."""
        add = self.load().add
        return add(x), bool(add.stats.cache_hits)

    def files(self):
        return sorted(path for path in self.cache.rglob("*") if path.is_file())

    def start(self, script, cwd=None, **variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(self.cache)} | variables
        command = [sys.executable, "-c", f"from {self.folder.name}.loops import add\n{script}"]
        cwd = cwd or self.folder.parent
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=120)


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    # numba reads its variables again whenever it compiles.
    with monkeypatch.context() as patch:
        patch.setenv("NUMBA_CACHE_DIR", str(project.cache))
        numba.config.reload_config()
        yield project
    numba.config.reload_config()


def test_each_signature_is_compiled_once(project):
    assert [project.add(x) for x in (1, 1.5, 1, 1.5)] == [(2, False), (2.5, False), (2, True), (2.5, True)]


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-100], flip_a_bit])
def test_a_damaged_entry_is_compiled_and_stored_again(project, damage):
    project.add(1)
    (path,) = project.files()
    path.write_bytes(damage(path.read_bytes()))
    assert [project.add(1), project.add(1)] == [(2, False), (2, True)]


def test_an_entry_under_the_name_of_another_is_not_used(project):
    project.add(1)
    (for_integers,) = project.files()
    project.add(1.5)
    (for_floats,) = set(project.files()) - {for_integers}
    shutil.copy(for_integers, for_floats)
    assert project.add(1.5) == (2.5, False)


def test_an_edit_to_another_module_of_the_package_compiles_again(project):
    project.add(1)
    assert project.add(1) == (2, True)
    project.write("constants", "STEP = 2")
    assert project.add(1) == (3, False)


def test_a_compiler_setting_compiles_again(project, monkeypatch):
    project.add(1)
    with monkeypatch.context() as patch:
        patch.setenv("NUMBA_BOUNDSCHECK", "1")
        assert project.add(1) == (2, False)


def test_reordering_the_fields_of_an_argument_compiles_again(project):
    for fields in ("left right", "right left"):
        assert project.load().left_of(namedtuple("Pair", fields)(left=1, right=2)) == 1
    assert len(project.files()) == 2


def test_closures_do_not_share_an_entry(project):
    def adder(step):
        return kernel(lambda x: x + step)

    assert [adder(1)(1), adder(2)(1)] == [2, 3]


def test_a_copy_of_the_sources_in_another_process_hits_the_cache(project, tmp_path):
    project.add(1)
    copy = shutil.copytree(project.folder, tmp_path / "elsewhere" / project.folder.name, copy_function=shutil.copy)
    result = project.start("print(add(1), len(add.stats.cache_hits))", cwd=copy.parent)
    assert result.stdout == "2 1\n", result.stderr


def test_kernels_run_where_the_folder_cannot_be_made(project):
    project.cache.touch()  # a file in its place stops even root
    assert [project.add(1), project.add(1)] == [(2, False), (2, False)]


def test_kernels_run_when_a_write_fails_halfway(project):
    resource = pytest.importorskip("resource")
    add = project.load().add
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, usual[1]))
    try:
        result = add(1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (result, project.files()) == (2, [])


@pytest.mark.parametrize("private", ["_reduce", "_rebuild"])
def test_kernels_run_uncached_if_numba_drops_a_private_method(project, monkeypatch, private):
    monkeypatch.delattr(f"numba.core.compiler.CompileResult.{private}")
    assert [project.add(1), project.add(1)] == [(2, False), (2, False)]


def test_the_next_folder_serves_when_the_first_cannot_be_written(tmp_path):
    (tmp_path / "first").touch()
    files = CacheFiles((tmp_path / "first", tmp_path / "second"), "add")
    files.write("key", b"code")
    assert files.read("key") == b"code"


def test_writers_at_the_same_time_leave_whole_entries_under_the_right_keys(tmp_path):
    files = CacheFiles((tmp_path,), "add")

    def write_then_read(number):
        key = str(number % 2)
        files.write(key, key.encode() * (100_000 + number))
        return set(files.read(key)) == {ord(key)}

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(write_then_read, range(64)))
    assert len(list(tmp_path.iterdir())) == 2


def test_the_kernel_that_was_used_longest_ago_makes_room(project, monkeypatch):
    project.add(1)
    (used_again,) = project.files()
    project.add(1.5)
    (unused,) = set(project.files()) - {used_again}
    mine = used_again.with_name("notes.kernel")
    mine.write_text("mine")
    for age, path in enumerate([mine, used_again, unused]):
        os.utime(path, (age, age))
    monkeypatch.setenv("SHAPES_KERNEL_CACHE_GB", str(2.5 * unused.stat().st_size / 1e9))
    project.add(1)
    project.add(1j)
    assert [path.exists() for path in (mine, used_again, unused)] == [True, True, False]
    assert project.add(1j) == (1 + 1j, True)


def test_a_mistyped_bound_is_refused(project, monkeypatch):
    monkeypatch.setenv("SHAPES_KERNEL_CACHE_GB", "200MB")
    with pytest.raises(InputError, match="SHAPES_KERNEL_CACHE_GB must be a number of GB"):
        project.add(1)


def test_kernels_count_in_every_place_where_a_release_has_kept_them(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setattr("shapes_env.engine.kernels.cache._PACKAGE", tmp_path / "package")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folders = {tmp_path / name for name in ("package/__pycache__", "package/exact/__pycache__", "shapes-env/kernels")}
    for folder in folders:
        CacheFiles((folder,), "add").write("key", b"code")
    assert {file.path.parent for file in KERNELS.files()} == folders


def test_file_names_stay_short(tmp_path):
    CacheFiles((tmp_path,), "long" * 50).write("key" * 500, b"code")
    (path,) = tmp_path.iterdir()
    assert len(path.name) <= 40


class PressesCtrlC(event.Listener):
    """Sends SIGINT from a finaliser. As in LLVM's callbacks, Python drops an exception that is raised there."""

    def __init__(self, times):
        self.times = times

    def on_start(self, _):
        class Doomed:
            def __del__(self):
                signal.raise_signal(signal.SIGINT)

        for _ in range(self.times):
            Doomed()

    def on_end(self, _):
        pass


@pytest.fixture
def usual_ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("arguments", [[1], [1, 1, 1]])
def test_ctrl_c_while_compiling_is_not_lost(project, usual_ctrl_c, arguments):
    add = project.load().add
    with pytest.raises(KeyboardInterrupt), event.install_listener("numba:compile", PressesCtrlC(1)):
        in_threads(add, arguments)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert project.add(1) == (2, True)


def test_ctrl_c_does_not_wait_for_the_whole_kernel(project, usual_ctrl_c):
    quarter = project.load().quarter
    with pytest.raises(KeyboardInterrupt), event.install_listener("numba:compile", PressesCtrlC(1)):
        quarter(8)
    assert not quarter.signatures
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert quarter(8) == 2


def test_ctrl_c_while_compiling_reaches_a_handler_that_steps_aside(project, usual_ctrl_c):
    noted = []

    def note(number, frame):
        noted.append(number)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    add = project.load().add
    signal.signal(signal.SIGINT, note)
    with event.install_listener("numba:compile", PressesCtrlC(1)):
        assert add(1) == 2
    signal.signal(signal.SIGINT, note)
    with pytest.raises(KeyboardInterrupt), event.install_listener("numba:compile", PressesCtrlC(2)):
        add(1.5)
    assert noted == [signal.SIGINT] * 2


def test_without_the_compiler_a_batch_says_that_it_cannot_run(project):
    result = project.start("import shapes_env; print(add(1)); shapes_env.Batch(2).step([0, 0])", NUMBA_DISABLE_JIT="1")
    assert result.stdout == "2\n"
    assert "InputError" in result.stderr.splitlines()[-1]
    assert "NUMBA_DISABLE_JIT is set" in result.stderr.splitlines()[-1]
