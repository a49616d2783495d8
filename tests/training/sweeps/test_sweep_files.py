import json
import sys

import pytest

from shapes_env import InputError, Rules
from shapes_training.config.files import presets_folder
from shapes_training.sweeps import load_plan, run_sweep

CLEAN = """\
config: smoke
set:
  total_steps: 2000000
objective: match
seeds: 2
grid:
  ppo.gae_lambda: [0.5, 0.9]
  network.actor: [[32], [64, 64]]
samples: 3
search:
  ppo.learning_rate: {low: 0.0001, high: 0.01, log: true}
  ppo.n_epochs: {low: 1, high: 4}
  network.activation: [silu, tanh]
early_stopping:
  after: 0.25
"""

AS_TYPED = """\
# comment
Config: SMOKE
SET: {Total_Steps: 2e6}
objective: "Match"
seeds: ["0", 1]
max_concurrent:
Grid:
  PPO:
    gae_lambda: ["0.5", 9e-1]
  network.actor: [32, [64, 64]]
  league:
samples: '3'
search:
  ppo:
    learning_rate: {LOW: 1e-4, High: "1e-2", log: yes}
    n_epochs: {low: 1, high: 4}
  network.activation: [SiLU, TANH]
early_stopping: true
"""


@pytest.fixture
def plan_of(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "sweep.yaml").write_bytes(text.encode(encoding))
        return load_plan(tmp_path / "sweep.yaml")

    return read


def test_a_plan_has_the_types_of_the_config_and_counts_its_trials(plan_of):
    plan = plan_of(CLEAN)
    assert (plan.settings, plan.trials, plan.seeds) == (12, 24, (0, 1))
    assert [list(plan.grid_point(number).values()) for number in (0, 1, 2, 4)] == [
        [0.5, [32]],
        [0.5, [64, 64]],
        [0.9, [32]],
        [0.5, [32]],
    ]
    assert [dimension.whole for dimension in plan.search.values()] == [False, True, False]
    config = plan.config(plan.grid_point(3) | {"ppo.learning_rate": 0.002}, seed=1)
    assert (config.seed, config.network.actor, config.ppo.learning_rate.end) == (1, (64, 64), 0.002)


@pytest.mark.parametrize(
    ("text", "encoding"), [(AS_TYPED, "utf-8"), (CLEAN, "utf-8-sig"), (CLEAN.replace("\n", "  \r\n"), "utf-16")]
)
def test_files_as_people_write_them_give_the_same_plan(plan_of, text, encoding):
    assert plan_of(text, encoding) == plan_of(CLEAN)


def test_paths_are_taken_from_the_sweep_file(tmp_path):
    folder = tmp_path / "mes expériences"
    folder.mkdir()
    (folder / "base.yaml").write_text("extends: smoke\nseed: 7")
    (folder / "mine.py").write_text("def policy(observations, masks):\n    return masks.argmax(axis=1)")
    grid = {"monitor.against": ["mine.py:policy", "Trader"], "league.opponents.mine.py:policy": [0, 1]}
    (folder / "sweep.json").write_text(json.dumps({"config": "base.yaml", "seeds": 2, "grid": grid}))
    plan, mine = load_plan(folder / "sweep.json"), f"{folder.resolve() / 'mine.py'}:policy"
    assert plan.seeds == (7, 8)
    assert plan.grid["monitor.against"] == (mine, "trader")
    assert plan.config(plan.grid_point(1), 7).league.opponents[mine] == 1


def test_values_that_are_valid_only_together_are_taken(plan_of):
    plan = plan_of("config: smoke\nset: {ppo.n_envs: 3}\ngrid: {ppo.batch_size: [12, 24]}")
    assert plan.config(plan.grid_point(1), 0).ppo.batch_size == 24


def test_trials_measure_themselves_as_the_objective_and_early_stopping_need(plan_of):
    plan = plan_of("config: smoke\nset: {total_steps: 10_000}\nearly_stopping: {after: 0.1, keep: 0.25}")
    monitor = plan.config({}, 0).monitor
    assert (monitor.quick_grade, monitor.every, plan.early_stopping.rungs) == (True, 1000, [0.1, 0.4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grids: {}", "line 2: grids: unknown key. Did you mean 'grid'"),
        ("version: 3", "line 2: .*format version 3"),
        ("grid:\n  ppo.gama: [1]", "line 3: ppo.gama: unknown key. Did you mean 'gamma'"),
        ("grid:\n  ppo.gamma: [0.5, 2]", "line 3: ppo.gamma: must be less than or equal to 1"),
        ("grid:\n  ppo.gamma: 0.5", "line 3: ppo.gamma: needs a list"),
        ("grid:\n  ppo.gamma:", "line 3: ppo.gamma: needs a list"),
        ("grid:\n  ppo.vf_coef: [0.5, 5e-1]", "line 3: ppo.vf_coef: has 0.5 twice"),
        ("grid:\n  ppo.gamma: [1]\n  PPO: {gamma: [1]}", "line 4: ppo.gamma is given twice"),
        ("set: {ppo.gamma: 1}\ngrid: {ppo.gamma: [1]}", "line 3: ppo.gamma is given twice, first under set"),
        ("grid:\n  ppo.ent_coef: [1]\n  ppo.ent_coef.end: [0]", "line 4: .* swept as a whole"),
        ("grid:\n  seed: [1, 2]", "line 3: list seeds under"),
        ("grid:\n  ppo.n_envs: [256, 100]", "line 3: .*must divide"),
        ("grid:\n  monitor.against: [tradr]", "Did you mean 'trader'"),
        ("objective: match\ngrid: {monitor.against: [trader, random]}", "line 3: .*cannot be ranked"),
        ("seeds: 0", "line 2: seeds: must be greater than or equal to 1"),
        ("seeds: [1, 1]", "line 2: seeds: a seed is given twice"),
        ("seeds: 2\nSeeds: 3", "line 3: seeds: 'seeds' is given twice"),
        ("seeds: 9000\ngrid: {ppo.gamma: [0, 1]}", "limit of 10,000"),
        ("samples: 5", "line 2: samples: needs a `search`"),
        ("search: {ppo.gamma: [1]}", "line 2: search: needs `samples`"),
        ("samples: 2\nsearch:\n  ppo.gamma: {low: 1, high: 0}", "line 4: .*must be below high"),
        ("samples: 2\nsearch:\n  ppo.gamma: {low: 0, high: 1, log: true}", "line 4: .*above 0"),
        ("samples: 2\nsearch:\n  ppo.gamma: {low: 0}", "line 4: .*high: is missing"),
        ("samples: 2\nsearch:\n  ppo.n_epochs: {low: 1.5, high: 3}", "line 4: .*whole number"),
        ("early_stopping: {keep: 1}", "line 2: early_stopping.keep"),
        ("set: {game.num_players: 3}", "Write `objective: match`"),
    ],
)
def test_a_fault_is_named_with_its_file(plan_of, text, message):
    with pytest.raises(InputError, match=rf"sweep\.yaml.*{message}"):
        plan_of(f"config: smoke\n{text}\n")


@pytest.mark.parametrize("name", [path.stem for path in (presets_folder() / "sweeps").glob("*.yaml")])
def test_presets_are_found_by_name(name):
    assert load_plan(name.upper()).trials > 1


def test_the_command_checks_a_file_and_writes_nothing(shapes, tmp_path):
    assert json.loads(shapes("sweep", "smoke", "--check", "--json").stdout)["trials"] == 4
    assert not list(tmp_path.iterdir())


def test_a_missing_ray_gives_the_install_command_and_a_used_folder_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r'^This needs ray\. .* pip install "\.\[tune\]"$'):
        run_sweep("smoke", tmp_path / "new")
    assert not list(tmp_path.iterdir())
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="overwrites nothing"):
        run_sweep("smoke", tmp_path)


def test_house_rules_can_be_swept(plan_of):
    grid = "{game.doubles: [standard, Perilous], game.prices: [[3, 3, 3], [2, 4, 1]]}"
    plan = plan_of(f"config: smoke\nobjective: match\ngrid: {grid}")
    stored = type(plan).model_validate_json(plan.model_dump_json())
    played = [stored.config(stored.grid_point(number), seed=0).game.rules for number in range(4)]
    assert played == [Rules(doubles=d, prices=p) for d in ("standard", "perilous") for p in ("3,3,3", "2,4,1")]
    with pytest.raises(InputError, match=r"line 2: game\.prices: must be a list of 3 whole numbers"):
        plan_of("config: smoke\ngrid: {game.prices: [3, 3, 2]}")


def test_either_algorithm_can_be_swept_but_not_a_key_that_no_trial_uses(plan_of):
    plan = plan_of("config: dqn\nobjective: Exploitability\ngrid: {dqn.learning_rate: [1e-3, 1e-2]}")
    config = plan.config(plan.grid_point(1), seed=0)
    assert (config.learning.learning_rate.end, config.monitor.exploitability) == (0.01, True)
    assert plan_of("grid: {algorithm: [PPO, dqn], dqn.gamma: [0.9, 1]}").settings == 4
    with pytest.raises(InputError, match=r"line 3: ppo\.gamma: has no effect, since the algorithm is dqn"):
        plan_of("config: dqn\ngrid:\n  ppo.gamma: [0.9, 1]")


def test_a_fixed_key_that_no_trial_uses_is_refused_too(plan_of, tmp_path):
    (tmp_path / "base.yaml").write_text("extends: dqn\nppo: {gamma: 0.9}")
    for text in ("config: dqn\nset: {ppo.gamma: 0.9}", "config: base.yaml"):
        with pytest.raises(InputError, match=r"line 2: ppo\.gamma has no effect, since the algorithm is dqn"):
            plan_of(text)
        assert plan_of(f"{text}\ngrid: {{algorithm: [PPO, dqn]}}").base.ppo.gamma == 0.9
    assert plan_of("version: 1\nconfig: dqn\nset: {ppo.gamma: 0.9}").base.algorithm == "dqn"


def test_exploitability_is_no_objective_at_a_large_table(plan_of):
    with pytest.raises(InputError, match="exploitability is for two or three players"):
        plan_of("config: smoke\nobjective: exploitability\nset: {game.num_players: 4}")


def test_a_list_among_the_values_of_a_game_key_is_one_run_that_mixes_them(plan_of):
    plan = plan_of("config: smoke\ngrid: {game.goal: [2, [2, 3]]}")
    configs = [plan.config(plan.grid_point(number), seed=0) for number in range(plan.settings)]
    assert [config.game.goal for config in configs] == [2, (2, 3)]


def test_a_file_of_version_1_keeps_its_preset_and_its_keys(plan_of):
    plan = plan_of("version: 1\nconfig: smoke\ngrid: {league.exploring_starts: [0.25, 5e-1]}")
    config = plan.config(plan.grid_point(1), seed=0)
    assert (config.ppo.gae_lambda, config.league.starts["exploring"]) == (0.9, 0.5)
    assert plan.grid == {"league.exploring_starts": (0.25, 0.5)}


def test_a_trial_asks_for_its_threads_and_for_one_gpu(plan_of):
    plan = plan_of("config: smoke\nset: {device: 'cuda:1'}")
    assert plan.resources({"threads": 2}) == {"CPU": 2, "GPU": 1}
    assert plan.resources({"device": "cpu"}) == {"CPU": 1, "GPU": 0}


def test_a_rule_can_be_searched_over_whole_numbers(plan_of):
    assert plan_of("config: smoke\nsamples: 2\nsearch: {game.goal: {low: 2, high: 4}}").search["game.goal"].whole


@pytest.mark.parametrize(("written", "is_on"), [(True, True), (False, False), ("off", False), ({"keep": 0.5}, True)])
def test_early_stopping_in_json_is_a_switch_or_a_section(tmp_path, written, is_on):
    (tmp_path / "sweep.json").write_text(json.dumps({"config": "smoke", "early_stopping": written}))
    assert (load_plan(tmp_path / "sweep.json").early_stopping is not None) == is_on
