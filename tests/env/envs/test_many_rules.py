import copy
import pickle
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test

import shapes_env
from shapes_env import InputError, Mixture, Rules, UntrainedRulesWarning, exact
from shapes_env.agents.loading import PRETRAINED
from shapes_env.game.encoding import masks_of

GAMES = [
    Rules(goal=2, prices=(1, 2, 1), doubles="perilous", octagon_spent=True),
    Rules(goal=4, prices=(5, 1, 3), shortfall="whole"),
    Rules(goal=3, prices=(2, 4, 2), doubles=["give_square"] * 3 + ["nothing", "lose_squares", "give_circle"]),
]
NUMBERS = [
    [2, 1, 2, 1, 0, 0, 1, 0, 1, 4, 0, 0, 1],
    [4, 5, 1, 3, 1, 1, 1, 1, 1, 1, 0, 1, 0],
    [3, 2, 4, 2, 1, 0, 3, 0, 0, 1, 1, 0, 0],
]


def vector(count=300, **options):
    return gymnasium.make_vec("shapes_env:Shapes-v0", count, **options)


def single(**options):
    return gymnasium.make("shapes_env:Shapes-v0", **options)


def last_legal(masks):
    return masks.shape[-1] - 1 - masks[..., ::-1].argmax(axis=-1)


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize("opponent", ["hoarder", "heuristic"])
def test_each_game_of_a_batch_goes_as_the_plain_game_of_its_rules_does(players, opponent):
    games = [replace(rules, num_players=players) for rules in GAMES]
    count, dice = 140, np.random.default_rng(0).integers(1, 7, (140, 900))
    envs = vector(count, rules=games, opponent=opponent, seat=1)
    seen, info = envs.reset(seed=0, options={"dice": dice})
    assert set(info["rules_index"]) == {0, 1, 2}
    twins = {game: single(rules=games[info["rules_index"][game]], opponent=opponent, seat=1) for game in range(count)}
    for game, twin in twins.items():
        assert np.array_equal(twin.reset(options={"dice": dice[game]})[0], seen[game])
    for _ in range(25):
        actions = np.where(seen[:, 3] > 0, info["action_mask"].argmax(axis=1), last_legal(info["action_mask"]))
        seen, rewards, won, _, info = envs.step(actions)
        for game, twin in list(twins.items()):
            own, reward, over, _, own_info = twin.step(int(actions[game]))
            assert (own.tolist(), reward, over) == (seen[game].tolist(), rewards[game], won[game])
            assert np.array_equal(own_info["action_mask"], info["action_mask"][game])
            if over:
                del twins[game]
    assert len(twins) < count / 2


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_an_observation_states_the_rules_that_its_game_is_played_under(mode):
    envs = vector(rules=GAMES, observe_rules=True, autoreset_mode=mode)
    seen, info = envs.reset(seed=0)
    changes = 0
    for _ in range(30):
        before = info["rules_index"]
        seen, _, won, _, info = envs.step(np.zeros(300, int))
        assert seen in envs.observation_space
        assert np.array_equal(seen[:, 8:], np.take(NUMBERS, info["rules_index"], axis=0))
        assert envs.get_attr("rules") == tuple(GAMES[index] for index in info["rules_index"])
        for index, rules in enumerate(GAMES):
            own = info["rules_index"] == index
            assert np.array_equal(info["action_mask"][own], masks_of(rules, seen[own, :8]))
        if mode == "SameStep" and won.any():
            assert np.array_equal(np.stack(info["final_obs"][won])[:, 8:], np.take(NUMBERS, before[won], axis=0))
            assert np.array_equal(info["final_info"]["rules_index"][won], before[won])
        changes += (before != info["rules_index"]).sum()
    assert changes > 300
    assert envs.unwrapped.rules == tuple(GAMES)


def test_scores_by_rules_are_the_exact_ones():
    opponent = Mixture({"greedy": 1, "heuristic": 1})
    envs = vector(4096, rules=GAMES, opponent=opponent)
    _, info = envs.reset(seed=0)
    chosen, results = info["rules_index"], np.zeros(4096)
    while not results.all():
        rewards = envs.step(np.zeros(4096, int))[1]
        results = np.where(results == 0, rewards, results)
    for index, rules in enumerate(GAMES):
        wins = results[chosen == index] > 0
        assert len(wins) == pytest.approx(4096 / 3, abs=120)
        truth = exact.score("roller", opponent, **rules.as_dict()).score
        assert wins.mean() == pytest.approx(truth, abs=3.5 * np.sqrt(truth * (1 - truth) / len(wins)))


def test_the_single_forms_draw_rules_at_each_reset_and_keep_their_contracts():
    options = {"rules": GAMES, "observe_rules": True}
    gym, aec, parallel = single(**options).unwrapped, shapes_env.env(**options), shapes_env.parallel_env(**options)
    drawn = set()
    for seed in range(20):
        seen, info = gym.reset(seed=seed)
        assert (gym.rules, seen[8:].tolist()) == (GAMES[info["rules_index"]], NUMBERS[info["rules_index"]])
        aec.reset(seed)
        assert aec.observe("player_1")["observation"][8:].tolist() == NUMBERS[GAMES.index(aec.rules)]
        assert aec.state() in aec.state_space
        assert parallel.reset(seed)[0]["player_0"]["observation"][8] == aec.rules.goal
        drawn.add(aec.rules)
    assert drawn == set(GAMES)
    check_env(gym, skip_render_check=True)
    api_test(aec, 200)
    parallel_api_test(parallel, 200)


@pytest.mark.parametrize("given", [GAMES[0], [GAMES[0]], [GAMES[0].as_dict()]])
def test_a_list_of_one_gives_the_same_games_as_its_options(given):
    for make, action in ((single, 0), (vector, np.zeros(300, int))):
        plain, listed = make(**GAMES[0].as_dict()), make(rules=given)
        assert plain.reset(seed=3)[1].keys() == listed.reset(seed=3)[1].keys()
        assert np.array_equal(plain.step(action)[0], listed.step(action)[0])
        assert listed.unwrapped.rules == GAMES[0]


def test_seeds_copies_and_new_opponents_keep_each_game_s_rules():
    envs = vector(40, rules=GAMES, observe_rules=True).unwrapped
    seen, _ = envs.reset(seed=list(range(40)))
    assert np.array_equal(vector(7, rules=GAMES, observe_rules=True).reset(seed=list(range(7)))[0], seen[:7])
    envs.opponent = "heuristic"
    for twin in (copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))):
        assert np.array_equal(twin.step(np.zeros(40, int))[0][:, 8:], seen[:, 8:])
        for _ in range(20):
            twin.step(np.zeros(40, int))
    assert np.array_equal(envs.step(np.zeros(40, int))[0][:, 8:], seen[:, 8:])


def test_an_opponent_that_did_not_learn_the_rules_gives_one_warning():
    with pytest.warns(UntrainedRulesWarning) as shown:
        vector(rules=GAMES, opponent=PRETRAINED / "players2.safetensors")
    assert len(shown) == 1


def test_a_policy_that_reads_the_rules_is_graded_under_each_game():
    def trader(observations, masks):
        return np.where(observations[:, 1] >= observations[:, 8 + 2], 2, 0)

    policy = shapes_env.observing_rules(trader)
    for rules in GAMES:
        own, built_in = (exact.score(each, **rules.as_dict()).score for each in (policy, "trader"))
        assert own == pytest.approx(built_in, abs=1e-5)
    with pytest.raises(InputError, match="got observations without them"):
        exact.score(lambda observations, masks: policy(observations, masks), goal=2)
    wrapped = shapes_env.observing_rules(lambda observations, masks: policy(observations, masks))
    assert exact.grade_suite(wrapped, GAMES).gaps == pytest.approx(exact.grade_suite(policy, GAMES).gaps)
    with pytest.raises(IndexError) as failure:
        exact.score(trader, goal=2)
    assert "observing_rules" in failure.value.__notes__[-1]


@pytest.mark.parametrize("make", [single, vector, shapes_env.env, shapes_env.parallel_env])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rules": []}, "at least one"),
        ({"rules": "house"}, "takes a list"),
        ({"rules": [Rules(), 3]}, r"rules\[1\] must be a Rules"),
        ({"rules": [{"gaol": 3}]}, r"rules\[0\].*Did you mean 'goal'"),
        ({"rules": GAMES, "goal": 3}, "leave out goal"),
        ({"rules": [Rules(2), Rules(3)]}, r"same num_players.*3 in rules\[1\]"),
        ({"rules": [Rules(3, gift="next"), Rules(3, gift="random")]}, "same gift"),
        ({"observe_rules": "no"}, "True or False"),
    ],
)
def test_bad_lists_are_refused(make, options, cause):
    with pytest.raises(InputError, match=cause):
        make(**options)


@pytest.mark.parametrize("make", [single, vector])
def test_first_hands_must_suit_every_game(make):
    with pytest.raises(InputError, match="2 have won"):
        make(rules=GAMES[::-1]).reset(options={"hands": [[0, 0, 2, 0], [0, 0, 0, 0]]})
