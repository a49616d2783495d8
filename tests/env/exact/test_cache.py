import json
import os
import sys
from dataclasses import replace

import numpy as np
import pytest

from shapes_env import InputError, Rules, exact
from shapes_env.base import sources
from shapes_env.exact import Caps
from shapes_env.rule_options import OPTIONS
from shapes_env.solver.core import store
from shapes_env.solver.two.solution import compute

KEY = store.Key("solution", Rules(goal=1), Caps(6, 6, 1))

# Solves as `exact.solve` does, and says so when it is the one to compute.
SCRIPT = """
import os, signal, sys, time
from shapes_env import Rules
from shapes_env.exact import Caps
from shapes_env.solver.core import store
from shapes_env.solver.two.solution import compute

key = store.Key("solution", Rules(goal=1), Caps(6, 6, 1))

def work():
    print("computing", flush=True)
    time.sleep(1)
    if sys.argv[1] == "die":
        os.fsync = lambda file: (os.ftruncate(file, 5000), os.kill(os.getpid(), signal.SIGKILL))
    return compute(key.rules, key.caps, 1)

print("ready", flush=True)
sys.stdin.readline()
print(store.cached(key, work).arrays["after"][0, 0, 0])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def tables():
    return compute(KEY.rules, KEY.caps, 1)


def opened(tables):
    """What the cache gives, and how many times it had to compute."""
    calls = []
    return store.open_or_compute(KEY, lambda: calls.append(1) or tables), len(calls)


@pytest.fixture
def solver(start_process):
    def start(mode):
        process = start_process(sys.executable, "-c", SCRIPT, mode, stderr=None)
        assert process.stdout.readline() == "ready\n"
        return process

    return start


def test_a_solution_is_computed_once_and_mapped_afterwards(tables):
    assert opened(tables)[1] == 1
    again, computed = opened(tables)
    assert computed == 0
    np.testing.assert_equal(tuple(again), tuple(tables))
    assert not again.arrays["after"].flags.owndata


OTHER_VALUES = {
    "num_players": 3,
    "goal": 2,
    "shortfall": "whole",
    "octagon_spent": True,
    "doubles": "perilous",
    "prices": (3, 2, 3),
}


@pytest.mark.parametrize("option", [name for name in OPTIONS if name != "gift"])
def test_every_rule_option_is_part_of_the_key(option):
    other = replace(KEY, rules=replace(KEY.rules, **{option: OTHER_VALUES[option]}))
    assert other.path != KEY.path


def test_rules_that_give_the_same_game_share_a_solution(folder):
    for options in ({}, {"gift": "next"}, {"doubles": Rules().doubles[::-1]}):
        assert exact.solve(goal=1, **options).rules == Rules(goal=1, **options)
    assert len(list(folder.glob("solution-*.bin"))) == 1


def test_a_solution_that_other_code_computed_is_rebuilt(tables, monkeypatch):
    opened(tables)
    assert store.is_cached(KEY)
    monkeypatch.setattr(store, "_code", lambda: "after an edit")
    assert not store.is_cached(KEY)
    assert opened(tables)[1] == 1


def test_the_code_in_the_key_includes_the_rules():
    assert store._code() == sources.source_digest("shapes_env.rules")


def test_another_games_file_under_this_name_is_rebuilt(tables):
    exact.solve(goal=2, caps=KEY.caps)
    replace(KEY, rules=Rules(goal=2)).path.rename(KEY.path)
    assert opened(tables)[1] == 1


def test_a_folder_in_the_files_place_is_no_reason_to_fail(tables):
    KEY.path.mkdir(parents=True)
    with pytest.warns(UserWarning, match="stays in memory"):
        assert opened(tables) == (tables, 1)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content + b"\0",
        lambda content: content[:20] + b"X" + content[21:],
        lambda content: content[:5000] + bytes([content[5000] ^ 1]) + content[9001:],
    ],
)
def test_a_damaged_file_is_rebuilt(tables, damage):
    opened(tables)
    path = KEY.path
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert opened(tables)[1] == 1
    assert path.read_bytes() == whole


def test_without_a_writable_folder_the_solution_stays_in_memory(folder):
    folder.touch()
    with pytest.warns(UserWarning, match="stays in memory"):
        assert exact.solve(goal=1).first_player_win_probability > 0.5


def test_of_two_processes_that_ask_at_once_one_computes(tables, solver):
    processes = [solver("live"), solver("live")]
    for process in processes:
        print(file=process.stdin, flush=True)
    outputs = sorted(process.communicate()[0].split() for process in processes)
    value = str(tables.arrays["after"][0, 0, 0])
    assert outputs == [[value], ["computing", value]]


def test_a_solve_killed_while_writing_leaves_nothing_to_trust(tables, folder, solver):
    process = solver("die")
    process.communicate("\n")
    assert process.returncode == -9
    assert list(folder.glob(".*.partial"))
    assert opened(tables)[1] == 1
    assert not list(folder.glob(".*.partial"))


MB = 10**6


def keep(goal, used=None):
    """Stores an entry of a megabyte, or opens it. `used` is when that was, in seconds since the epoch."""
    key = replace(KEY, rules=Rules(goal=goal))
    entry = store.cached(key, lambda: store.Entry({"values": np.full(MB - 4096, goal, np.uint8)}, {}))
    if used is not None:
        os.utime(key.path, (used, used))
    return entry


def goals_in(folder):
    return sorted(int(path.name.split("-")[2].removeprefix("goal")) for path in folder.glob("*.bin"))


def test_the_solution_that_was_used_longest_ago_makes_room(folder, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_GB", "0.003")
    for goal in (1, 2, 3):
        keep(goal, used=goal)
    keep(1)
    keep(4)
    assert goals_in(folder) == [1, 3, 4]
    keep(5)
    assert goals_in(folder) == [1, 4, 5]


def test_a_solution_stays_for_as_long_as_it_is_in_use(folder, monkeypatch):
    monkeypatch.setenv("SHAPES_CACHE_GB", "0")
    values = keep(1).arrays["values"]
    keep(2)
    assert goals_in(folder) == [1, 2]
    assert (values == 1).all()
    del values
    keep(3)
    assert goals_in(folder) == [3]


def test_clearing_spares_what_another_process_has_open(folder, start_process):
    keep(1)
    keep(2)
    store._opened.clear()
    script = """
from shapes_env import Rules
from shapes_env.solver.core import store
values = store.cached(store.Key("solution", Rules(goal=1), store.Caps(6, 6, 1)), None).arrays["values"]
input("open\\n")
print(values.min(), values.max())
"""
    process = start_process(sys.executable, "-c", script, stderr=None)
    assert process.stdout.readline() == "open\n"
    store.SOLUTIONS.clear()
    assert goals_in(folder) == [1]
    assert process.communicate("\n")[0] == "1 1\n"
    store.SOLUTIONS.clear()
    assert goals_in(folder) == []


@pytest.mark.parametrize(
    "name",
    [
        "solution-v1-goal9-partial-kept-caps40.20.2.bin",
        "capped-equilibrium-v2-goal3-0123456789abcdef.bin",
        ".trial-v2-goal9-0123456789abcdef.bin.partial",
    ],
)
def test_what_older_code_or_a_killed_solve_left_counts_and_goes(folder, monkeypatch, name):
    monkeypatch.setenv("SHAPES_CACHE_GB", "0.002")
    keep(1)
    (folder / name).write_bytes(bytes(MB))
    os.utime(folder / name, (1, 1))
    keep(2)
    assert not (folder / name).exists()
    assert goals_in(folder) == [1, 2]


def test_other_files_and_one_that_is_being_written_are_neither_counted_nor_deleted(folder):
    ours = "solution-v2-goal{}-0123456789abcdef.bin".format
    (folder / ours(1)).mkdir(parents=True)
    for name in ("model.bin", "solution-v2.bin", f"{ours(2)}.backup", f"{ours(1)}/{ours(3)}", f".{ours(4)}.partial"):
        (folder / name).write_text("mine")
    (folder / ours(5)).symlink_to(folder / "model.bin")
    before = set(folder.rglob("*"))
    assert store.SOLUTIONS.files() == store.SOLUTIONS.clear() == []
    assert set(folder.rglob("*")) == before


@pytest.mark.parametrize("bound", ["2GB", "1,5", "-1", "nan"])
def test_a_mistyped_bound_is_refused_before_the_work(monkeypatch, bound):
    monkeypatch.setenv("SHAPES_CACHE_GB", bound)
    with pytest.raises(InputError, match="SHAPES_CACHE_GB must be a number of GB, such as 4, not"):
        store.cached(KEY, pytest.fail)


def test_the_command_lists_and_clears_both_caches(folder, tmp_path, shapes, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "numba"))
    kernel = tmp_path / "numba" / "shapes-env" / "step-0123456789abcdef.kernel"
    kernel.parent.mkdir(parents=True)
    kernel.write_bytes(bytes(MB // 2))
    keep(1, used=2e8)
    keep(2, used=1e8)  # this one stays open
    listed = shapes("cache").stdout
    assert listed.index("goal2") < listed.index("goal1")
    assert "The solutions take 2.0 MB. Their bound is 4 GB" in listed
    assert "The kernels take 0.5 MB. Their bound is 0.2 GB" in listed
    cleared = shapes("cache", "--clear").stdout
    assert "Deleted 1.0 MB of solutions" in cleared
    assert "What is left is in use" in cleared
    assert (goals_in(folder), kernel.exists()) == ([2], False)
    left = json.loads(shapes("cache", "--json").stdout)
    assert (left["solutions"]["bytes"], left["kernels"]["files"]) == (MB, [])
