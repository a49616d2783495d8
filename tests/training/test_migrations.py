"""One set of defaults, and what becomes of configs of version 1. `tests/promises` resumes the stored runs."""

import pytest

from shapes_env import InputError
from shapes_training import Config, load_config
from shapes_training.config.files import config_text, presets_folder

PRESETS = sorted(path.stem for path in presets_folder().glob("*.yaml"))


def starts(*arguments):
    return list(load_config(*arguments).league.starts.values())


def test_there_is_one_set_of_defaults():
    assert Config() == load_config("default") == load_config({})
    assert load_config({"game": {"goal": 3}}) == load_config(overrides={"game.goal": 3})


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_is_written_at_the_newest_version(preset):
    assert "version: 2" in (presets_folder() / f"{preset}.yaml").read_text().splitlines()
    assert "version: 2" in config_text(load_config(preset)).splitlines()


@pytest.mark.parametrize(
    ("game", "graded"), [({"goal": 3}, True), ({"num_players": 3, "goal": 1}, False), ({"goal": 30}, False)], ids=str
)
def test_by_default_rows_are_graded_where_that_is_quick(game, graded):
    assert load_config({"game": game}).has_quick_grade is graded


def test_version_1_keeps_the_defaults_that_it_left_out():
    config = load_config({"version": 1, "ppo": {"clip_range": 0.1, "ent_coef": {"end": 0}}})
    ppo, league = config.ppo, config.league
    assert (config.version, config.total_steps, config.has_quick_grade) == (2, 2_000_000, False)
    assert (ppo.batch_size, ppo.gae_lambda, ppo.clip_range, ppo.vf_coef, ppo.max_grad_norm) == (2048, 0.5, 0.1, 1, 10)
    assert (ppo.ent_coef.start, ppo.ent_coef.end) == (0.15, 0)
    assert (league.opponents["self"], league.pool_size, league.snapshot_every) == (0.8, 4, 250_000)
    assert league.starts == {"opening": 0.8, "exploring": 0.2, "wide": 0, "late": 0}


@pytest.mark.parametrize("preset", ["general", "pretrained2", "dqn"])
def test_version_1_extends_a_preset_that_is_unchanged(preset):
    assert load_config({"version": 1, "extends": preset}) == load_config(preset)


@pytest.mark.parametrize(("preset", "steps", "entropy"), [("default", 1_200_000, 0.07), ("strong", 16_000_000, 0.15)])
def test_version_1_extends_a_preset_with_its_larger_actor(preset, steps, entropy):
    config = load_config({"version": 1, "extends": preset})
    assert (config.network.actor, config.total_steps, config.ppo.ent_coef.start) == ((64, 64), steps, entropy)
    assert config.league.opponents == load_config(preset).league.opponents


def test_version_1_extends_a_retuned_preset_as_it_was():
    config = load_config({"version": 1, "extends": "perilous"})
    assert (config.total_steps, config.ppo.gae_lambda) == (8_000_000, 0.5)
    assert (config.game, config.network) == (load_config("perilous").game, load_config("perilous").network)
    assert load_config({"extends": "perilous"}) == load_config("perilous") != config


@pytest.mark.parametrize("version", [{"version": 1}, {}], ids=str)
@pytest.mark.parametrize("players", [3, 4, 5, 6])
def test_a_stored_config_extends_a_deleted_preset(version, players):
    assert load_config(version | {"extends": f"pretrained{players}"}).game.rules.num_players == players
    with pytest.raises(InputError, match="Unknown preset"):
        load_config({"version": 2, "extends": f"pretrained{players}"})


def test_each_share_of_starts_is_inherited_by_itself(tmp_path):
    (tmp_path / "base.yaml").write_text("version: 1\nleague: {Late_Starts: '0.5', wide_starts: 0.1}")
    (tmp_path / "my.yaml").write_text("version: 1\nextends: base.yaml\nleague: {exploring_starts: 0.4}")
    assert starts(tmp_path / "my.yaml") == [0.25, 0.2, 0.05, 0.5]
    assert starts(tmp_path / "my.yaml", {"league.late_starts": 0}) == [0.5, 0.4, 0.1, 0]
    assert starts({"version": 1, "league": {"exploring_starts": 0.9, "wide_starts": 0.4}}) == [0, 0.6, 0.4, 0]
    with pytest.raises(InputError, match="wide_starts: must be less than or equal to 1"):
        load_config({"version": 1, "league": {"wide_starts": 2}})


def test_a_mapping_replaces_the_starts_and_a_dotted_key_changes_one_weight():
    assert starts({"league": {"starts": {"wide": 2}}}) == [0, 0, 2, 0]
    assert starts({}, {"league.starts.wide": 2}) == [0.3, 0.7, 2, 0]
    with pytest.raises(InputError, match="a weight above 0"):
        load_config({"league": {"starts": {"opening": 0}}})


def test_asking_for_one_seat_is_refused_unless_the_config_is_a_stored_one():
    assert load_config({"version": 1, "ppo": {"every_seat": False}}) == load_config({"version": 1})
    assert load_config(overrides={"ppo.every_seat": True}) == Config()
    with pytest.raises(InputError, match="always learns from every seat"):
        load_config(overrides={"ppo.every_seat": False})
    with pytest.raises(InputError, match="Delete the key"):
        load_config({"version": 2, "ppo": {"every_seat": "false"}})
