import warnings

import gymnasium
import pytest

from shapes_agents import load
from shapes_agents.export import write_onnx
from shapes_env import InputError, Rules, UntrainedRulesWarning, draw_rules, exact
from shapes_env.agents.loading import PRETRAINED
from shapes_env.game.mix import GameMix
from shapes_env.game.policies import untrained_note
from shapes_training import evaluate

SPECIALIST = PRETRAINED / "players2.safetensors"
NOTE = "was trained for goal=9, so it may play badly with goal=2"


@pytest.mark.parametrize(
    "use",
    [
        lambda agent: load(agent, goal=2),
        lambda agent: exact.score(agent, goal=2),
        lambda agent: evaluate(agent, games=10, goal=2),
        lambda agent: evaluate("trader", agent, games=10, goal=2),
        lambda agent: gymnasium.make("shapes_env:Shapes-v0", opponent=agent, goal=2),
        lambda agent: gymnasium.make_vec("shapes_env:Shapes-v0", 2, opponent=agent, goal=2),
    ],
)
@pytest.mark.parametrize("loaded", [False, True])
def test_every_way_to_seat_an_agent_warns(use, loaded):
    agent = load(SPECIALIST) if loaded else str(SPECIALIST)
    with pytest.warns(UntrainedRulesWarning, match=NOTE):
        use(agent)


def test_the_warning_names_the_line_of_the_caller():
    with pytest.warns(UntrainedRulesWarning) as caught:
        evaluate(SPECIALIST, games=10, goal=2)
    assert {each.filename for each in caught} == {__file__}


@pytest.mark.parametrize(
    "game", [{"goal": 3}, {"num_players": 3, "goal": 3}, {"num_players": 4, "goal": 9, "gift": "next"}]
)
@pytest.mark.parametrize("name", ["pretrained", "pretrained,sample=true"])
def test_the_general_agent_once_loaded_plays_any_table_as_its_name_does(name, game):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UntrainedRulesWarning)
        agents = load(name, goal=5), name
        loaded, named = (evaluate(each, "trader", 200, luck_adjustment=False, **game) for each in agents)
    assert (loaded.score, loaded.mean_turns) == (named.score, named.mean_turns)


def test_the_specialist_once_loaded_stays_what_it_is():
    with pytest.raises(InputError, match="pretrained was made for 2 players, and this game has 3"):
        load(load("pretrained"), 3)
    with pytest.warns(UntrainedRulesWarning, match=NOTE):
        load(load("pretrained"), goal=2)


def test_an_agent_remembers_its_training_after_a_move():
    with pytest.warns(UntrainedRulesWarning):
        moved = load(SPECIALIST, goal=2)
    assert NOTE in untrained_note(moved, moved.rules)
    assert untrained_note(moved, Rules()) is None


def test_an_export_remembers_what_its_agent_was_trained_for(tmp_path):
    write_onnx(load(SPECIALIST).under(Rules(goal=2)), tmp_path / "moved.onnx")
    write_onnx(load(SPECIALIST), tmp_path / "own.onnx")
    for name in ("moved.onnx", "own.onnx"):
        with pytest.warns(UntrainedRulesWarning, match=NOTE):
            load(tmp_path / name, goal=2)


def test_pretrained_never_warns():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for players in range(2, 7):
            for gift in ("choose", "next", "random"):
                for goal in (1, 9, 30):
                    load("pretrained", players, goal=goal, gift=gift)
                    load("pretrained", players, goal=goal, gift=gift, shortfall="whole")
        for rules in draw_rules(10, split="test", goal=[1, 4], num_players=range(2, 7), gift=["next", "random"]):
            load("pretrained", **rules.as_dict())


def test_a_command_says_it_in_one_line(shapes):
    result = shapes("evaluate", SPECIALIST, "--games", 10, "--rule", "goal=2")
    assert [line for line in result.stderr.splitlines() if "Warning" in line] == [f"Warning: {SPECIALIST} {NOTE}."]


def test_runs_of_values_are_put_shortly():
    assert GameMix.of(Rules(), goal=[9, 1, 2, 3, 9, 12, 13]).words("goal") == "goal=1 to 3 or 9 or 12 to 13"
