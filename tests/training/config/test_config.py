import json
import re
from collections import UserDict, UserList
from pathlib import Path
from types import MappingProxyType

import pytest

from shapes_env import InputError, Rules
from shapes_training import Config, load_config
from shapes_training.config.files import build_config, config_text, presets_folder
from shapes_training.runs.start_from import starting_point


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, name="c.yaml"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
        return name

    return write


@pytest.mark.parametrize("preset", sorted(path.stem for path in presets_folder().glob("*.yaml")))
def test_each_preset_loads_and_survives_being_written(preset, write):
    config = load_config(preset.upper())
    assert load_config(write(config_text(config))) == config
    assert load_config(write(json.dumps(config.model_dump(), indent="\t"), "c.json")) == config


def test_any_mapping_and_any_sequence_mean_what_a_dict_and_a_list_do():
    league = {"opponents": ["trader", "greedy"], "starts": {"wide": 1}}
    plain = {"extends": "perilous", "game": {"goal": 3}, "league": league}
    other_league = UserDict(opponents=UserList(league["opponents"]), starts=MappingProxyType(league["starts"]))
    other = UserDict(plain | {"game": UserDict(goal=3), "league": other_league})
    assert load_config(other) == load_config("perilous", {"game": other["game"], "league": other_league})
    assert load_config(other) == load_config(plain)
    assert load_config(other).game.rules == Rules(goal=3, doubles="perilous")


def test_a_mapping_of_any_class_merges_key_by_key_at_every_depth():
    def wrapped(data):
        return UserDict({key: wrapped(each) for key, each in data.items()}) if isinstance(data, dict) else data

    changes = {"network": {"features": {"steps": False}}, "ppo": {"ent_coef": {"end": 0.5}}}
    right = load_config("perilous", changes)
    assert right.network.features.triangles == load_config("perilous").network.features.triangles != 12
    assert load_config(wrapped({"extends": "perilous"} | changes)) == right
    assert load_config("perilous", wrapped(changes)) == right
    dotted = {"network.features": {"steps": False}, "ppo.ent_coef": {"end": 0.5}}
    assert load_config("perilous", wrapped(dotted)) == right


def test_an_override_is_blamed_at_the_place_where_it_was_written():
    with pytest.raises(InputError, match=r"^sweep.yaml, line 3: ppo.gamma: must be less than or equal to 1"):
        build_config("smoke", {"ppo.gamma": 2}, {"ppo.gamma": "sweep.yaml, line 3"})


def test_a_list_needs_no_spaces_and_a_thousands_comma_is_not_misread():
    assert load_config("smoke", {"network.actor": "[8,100]"}).network.actor == (8, 100)
    with pytest.raises(InputError, match=r"--set network\.actor.*a comma ends a number"):
        load_config("smoke", {"network.actor": "[1,024]"})


@pytest.mark.parametrize("key", ["clip_range", "vf_coef", "learning_rate", "learning_rate.end", "ent_coef.start"])
def test_a_coefficient_too_large_for_float32_is_refused(key):
    with pytest.raises(InputError, match=rf"--set ppo\.{key}: .*must be at most 1e\+30, not 1e\+300"):
        load_config("smoke", {f"ppo.{key}": "1e300"})


@pytest.mark.parametrize(
    ("source", "overrides", "message"),
    [
        ("dqn", {"ppo.gamma": 0.5}, "--set ppo.gamma: .* is dqn. Write dqn.gamma, or set algorithm=ppo"),
        ("dqn", {"dqn.gamma": 0.5, "ppo": {"n_epochs": 1}}, "ppo.n_epochs has no effect.* Leave it out"),
        ("smoke", {"dqn.learning_rate.end": 0}, "Write ppo.learning_rate.end, or set algorithm=dqn"),
        ({"extends": "dqn", "ppo": {"gamma": 0.5}}, {}, "ppo.gamma has no effect"),
        ({"algorithm": "dqn", "dqn": {"gamma": 0.5}, "ppo": {"gamma": 0.5}}, {}, "ppo.gamma has no effect"),
        ({"ppo": {"gamma": 0.5}}, {"algorithm": "dqn"}, "ppo.gamma has no effect"),
        (Config(algorithm="dqn", ppo={"gamma": 0.5}), {}, "ppo.gamma has no effect"),
    ],
)
def test_keys_of_the_algorithm_that_is_not_used_are_refused(source, overrides, message):
    with pytest.raises(InputError, match=message):
        load_config(source, overrides)


def test_an_unused_key_is_refused_at_its_line_in_any_file_that_is_extended(write):
    write("extends: default\ndqn: {gamma: 0.5}", "base.yaml")
    with pytest.raises(InputError, match=r"base\.yaml, line 2: dqn\.gamma has no effect"):
        load_config(write("extends: base.yaml"))


def test_presets_stored_configs_and_a_base_for_either_algorithm_may_hold_unused_keys(write):
    config = load_config("smoke", {"algorithm": "dqn"})
    assert load_config(config) == load_config(write(config_text(config))) == config
    assert load_config(write("version: 1\nalgorithm: dqn\nppo: {gamma: 0.5}")).algorithm == "dqn"
    write("ppo: {gamma: 0.5}\ndqn: {gamma: 0.6}", "both.yaml")
    assert load_config("both.yaml").learning.gamma == 0.5
    assert load_config(write("extends: both.yaml\nalgorithm: dqn")).learning.gamma == 0.6


@pytest.mark.parametrize("preset", ["default", "strong", "self_play"])
def test_the_presets_can_start_from_the_shipped_agent_and_take_its_layers(preset):
    config, agent = starting_point(load_config(preset, {"start_from": "pretrained"}))
    assert config.network == load_config("pretrained2").network
    assert [len(bias) for _, bias in agent.actor[:-1]] == list(config.network.actor)


@pytest.mark.parametrize("written", ["1e6", "1_000_000", "1000000", "'1e6'", "1.0e+6"])
def test_the_schema_decides_a_values_type(write, written):
    config = load_config(write(f"total_steps: {written}\nppo: {{learning_rate: 1e-4}}"))
    assert (config.total_steps, config.ppo.learning_rate.at(0.3)) == (1_000_000, 1e-4)


def test_a_file_extends_a_preset_and_overrides_come_last(write):
    path = write("Extends: Smoke\nseed: 3\nleague:\nnetwork:\n  features:\nPPO:\n  Gamma: 0.9\ngame: {gift: NEXT}")
    overrides = {"seed": "4", "network.actor": "[8, 8]", "ppo.ent_coef.end": "0.1", "ppo.learning_rate": 0.01}
    config = load_config(path, overrides)
    assert (config.seed, config.ppo.gamma, config.game.gift, config.network.actor) == (4, 0.9, "next", (8, 8))
    assert config.ppo.n_envs == load_config("smoke").ppo.n_envs
    assert (config.ppo.ent_coef.start, config.ppo.ent_coef.end) == (Config().ppo.ent_coef.start, 0.1)


def test_a_mapping_replaces_the_league_and_a_dotted_key_changes_one_weight(write):
    path = write("league:\n  opponents:\n    Self: 2\n    Heuristic,circles=6: 1")
    assert load_config(path, {"league.opponents.my.bots:policy": "3"}).league.opponents == {
        "self": 2,
        "heuristic,circles=6": 1,
        "my.bots:policy": 3,
    }


def test_paths_are_relative_to_the_file_that_names_them(write, tmp_path):
    write("league: {opponents: ['bot.py:policy']}\nstart_from: ../runs/a", "ä b/base.yaml")
    config = load_config(write("extends: ../ä b/base.yaml", "other/c.yaml"))
    assert list(config.league.opponents) == [f"{tmp_path / 'ä b' / 'bot.py'}:policy"]
    assert config.start_from == str(tmp_path / "runs" / "a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\ntotal_step: 5", "c.yaml, line 2: total_step: unknown key. Did you mean 'total_steps'"),
        ("ppo:\n  gama: 1", "line 2: ppo.gama: unknown key. Did you mean 'gamma'"),
        ("gamma: 1", "Did you mean 'ppo.gamma'"),
        ("ppo:\n  gamma: 0,99", "line 2: ppo.gamma: must be a number, written like 0.5, .* not '0,99'"),
        ("ppo:\n  gamma: 2", "line 2: ppo.gamma: must be less than or equal to 1"),
        ("seed: lucky", "line 1: seed: must be a whole number"),
        ("seed:", "line 1: seed: needs a value"),
        ("device:", "line 1: device: needs a value"),
        ("extends:", "line 1: extends: must be one preset or file"),
        ("ppo:\n  learning_rate:", "line 2: ppo.learning_rate.start: is missing"),
        ("seed: 1\nSeed: 2", "line 2: 'seed' is given twice"),
        ("ppo: 3", "line 1: ppo: must hold keys and values"),
        ("game: {gift: left}", "game.gift: must be one of choose, next, random"),
        ("ppo: {batch_size: 1000}", "must divide"),
        ("ppo: {n_envs: 1e9}", "ppo.n_envs: must be less than"),
        ("network: {actor: [4096, 4096]}", "limit is 5,000,000"),
        ("league: {opponents: {trader: 0}}", "weight above 0"),
        ("league: {opponents: {trader: 1, Trader: 2}}", "given twice"),
        ("extends: default\ngame: {num_players: 3}\nmonitor: {quick_grade: true}", "quick_grade is for two players"),
        ("version: 99\nnew_key: 1", "newer release"),
        ("extends: smok", "line 1: extends: Unknown preset 'smok'.*Did you mean 'smoke'"),
        ("extends: c.yaml", "in a circle"),
        ("- 1", "must hold keys and values"),
        ("", "holds nothing"),
    ],
)
def test_a_bad_config_is_refused_with_its_line_and_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        load_config(write(text))


def test_a_bad_override_names_the_flag():
    with pytest.raises(InputError, match=r"--set ppo.n_step: .*Did you mean 'n_steps'"):
        load_config("smoke", {"ppo.n_step": 3})


def test_a_missing_file_and_a_long_chain_are_refused(write):
    with pytest.raises(InputError, match=r"no file gone\.yaml"):
        load_config("gone.yaml")
    for link in range(30):
        write(f"extends: {link + 1}.yaml", f"{link}.yaml")
    with pytest.raises(InputError, match="limit of 20"):
        load_config("0.yaml")


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[3] / "docs" / "config.md").read_text(encoding="utf-8")

    def keys(section, prefix=""):
        for name in section.model_fields:
            inner = section.sections().get(name)
            yield from (
                keys(inner, f"{prefix}{name}.") if inner and "start" not in inner.model_fields else [prefix + name]
            )

    assert [key for key in keys(Config) if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(
    ("preset", "overrides", "message"),
    [
        ("dqn", {"game.goal": "[2,3]"}, "--set game.goal: a run that mixes games needs the algorithm ppo, not dqn."),
        ("dqn", {"network.general": True}, "--set network.general: network.general needs the algorithm ppo, not dqn."),
        (
            "default",
            {"game.num_players": 3, "monitor.quick_grade": True},
            "--set monitor.quick_grade: monitor.quick_grade is for two players: set it to false.",
        ),
        ("smoke", {"game.goal": 0}, "--set game.goal: must be a whole number from 1 to 30, not 0."),
    ],
)
def test_an_error_is_placed_at_the_key_at_fault_and_not_at_the_last_one(preset, overrides, message):
    with pytest.raises(InputError, match=f"^{re.escape(message)}$"):
        load_config(preset, overrides | {"seed": 4})
