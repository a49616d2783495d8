import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shapes_env
from shapes_agents import load
from shapes_env import InputError, Rules, UntrainedRulesWarning, exact
from shapes_env.game.encoding import masks_of, observations_of, observe
from shapes_env.rule_options import OPTIONS
from shapes_env.rules import EXCHANGE_TRIANGLES, ROLL
from shapes_training import evaluate
from tests.env.engine.test_house_rules import ANY_RULES

pytestmark = pytest.mark.integration

pyspiel = pytest.importorskip("pyspiel")  # every run collects this file, with or without the extra

from open_spiel.python import policy as spiel_policy  # noqa: E402
from open_spiel.python import rl_environment  # noqa: E402
from open_spiel.python.algorithms import cfr, exploitability, mcts, random_agent, tabular_qlearner  # noqa: E402
from open_spiel.python.bots.policy import PolicyBot  # noqa: E402

from shapes_env.openspiel import as_policy  # noqa: E402

TINY = {"goal": 1, "prices": (1, 1, 1)}
"""Few enough positions that a player in Python can be asked about all of them."""

CHOICES = observations_of(Rules(), [[circles, 3, 0, 0] for circles in range(40)], [1, 1, 1, 0])
MASKS = masks_of(Rules(), CHOICES)


def game_of(**options):
    texts = {name: ",".join(map(str, value)) for name, value in options.items() if isinstance(value, tuple)}
    return pyspiel.load_game("shapes", options | texts)


def random_states(game, seed):
    rng, state = np.random.default_rng(seed), game.new_initial_state()
    while not state.is_terminal():
        yield state.clone()
        state.apply_action(rng.choice(state.legal_actions()))
    yield state


def python_search(game, simulations):
    rng = np.random.RandomState(0)
    return mcts.MCTSBot(game, 2, simulations, mcts.RandomRolloutEvaluator(1, rng), random_state=rng)


def compiled_search(game, simulations):
    return pyspiel.MCTSBot(game, pyspiel.RandomRolloutEvaluator(1, 0), 2, simulations, 100, True, 0, False)


class Trader(pyspiel.Bot):
    def step(self, state):
        return EXCHANGE_TRIANGLES if EXCHANGE_TRIANGLES in state.legal_actions() else ROLL


@pytest.mark.parametrize("players", [2, 3, 6])
def test_openspiels_own_test_passes(players):
    pyspiel.random_sim_test(game_of(num_players=players), num_sims=3, serialize=True, verbose=False)


@settings(max_examples=25)
@given(ANY_RULES)
def test_openspiels_own_test_passes_under_any_rules_and_they_survive_storing(rules):
    game = game_of(**rules.as_dict(), max_cycles=20)
    pyspiel.random_sim_test(game, num_sims=1, serialize=True, verbose=False)
    assert set(game.get_parameters()) == {*OPTIONS, "max_cycles"}
    for again in (game, pyspiel.load_game(str(game)), pickle.loads(pickle.dumps(game))):
        assert (again.rules, again.max_cycles) == (rules, 20)


@settings(max_examples=40)
@given(ANY_RULES, st.integers(0, 2**32))
def test_moves_and_chance_outcomes_are_those_of_the_transition_model(rules, seed):
    def outcome(after, mover):
        next_mover = after.position.to_move
        seen = after.observation_tensor(next_mover)[: rules.observation_size]
        returns = np.roll(after.returns(), -mover)
        return tuple(seen), next_mover != mover, returns.argmax() if returns.any() else -1

    for state in random_states(game_of(**rules.as_dict(), max_cycles=12), seed):
        if (mover := state.current_player()) < 0:
            continue
        found = {}
        for action in state.legal_actions():
            child = state.child(action)
            assert child.is_chance_node() == (action == ROLL)
            ends = [(child.child(throw), p) for throw, p in child.chance_outcomes()] if action == ROLL else [(child, 1)]
            found |= {(action, *outcome(after, mover)): p for after, p in ends}
        model = shapes_env.successors([observe(rules, state.position, mover)], **rules.as_dict())
        keys = zip(
            model.actions, map(tuple, model.observations.tolist()), model.turn_passed, model.winners, strict=True
        )
        assert found == pytest.approx(dict(zip(keys, model.probabilities, strict=True)), abs=1e-6)


def test_the_tensor_tells_apart_all_that_the_position_does():
    game = game_of(num_players=3, goal=2)
    states = [state for seed in range(30) for state in random_states(game, seed) if not state.is_terminal()]
    pairs = {(state.observation_string(1), tuple(state.observation_tensor(1))) for state in states}
    assert len(pairs) == len(dict(pairs)) == len({tensor for _, tensor in pairs}) > 100
    assert all(state.information_state_tensor(1) == state.observation_tensor(1) for state in states)


def test_a_game_ends_with_the_environments_rewards_or_undecided_at_max_cycles():
    *_, won = random_states(game_of(num_players=3, goal=1), 0)
    assert sorted(won.returns()) == [-0.5, -0.5, 1]
    *_, cut = random_states(game_of(num_players=3, gift="next", max_cycles=2), 0)
    assert cut.returns() == [0, 0, 0]
    assert sum(move.player >= 0 for move in cut.full_history()) == 6
    with pytest.raises(InputError, match="over"):
        cut.apply_action(ROLL)


def test_a_tree_solver_converges_on_a_short_game():
    game = game_of(goal=1, prices=(1, 1, 1), max_cycles=2)
    solver = cfr.CFRPlusSolver(game)
    before = exploitability.nash_conv(game, solver.average_policy())
    for _ in range(8):
        solver.evaluate_and_update_policy()
    assert exploitability.nash_conv(game, solver.average_policy()) < before / 10
    with pytest.raises(InputError, match="history"):  # its table is keyed by that
        as_policy(solver.average_policy())(CHOICES * [1, 1, 0, 0, 1, 1, 0, 0], MASKS)


def test_bad_parameters_and_moves_are_refused_and_change_nothing():
    with pytest.raises(InputError, match="goal must be"):
        game_of(goal=0)
    with pytest.raises(InputError, match="prices must be a list of 3"):
        game_of(prices="1 2")
    state = game_of().new_initial_state()
    for action, message in ((1, "cannot exchange circles: has 0, needs 3"), (9, "from 0 to 3")):
        with pytest.raises(InputError, match=message):
            state.apply_action(action)
    state.apply_action(ROLL)
    with pytest.raises(InputError, match="no outcome"):
        state.apply_action(95)
    assert state.history() == [ROLL]


def test_a_new_process_opens_a_pickled_game_and_loads_no_torch():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).rules.goal, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(game_of(goal=4))) == b"4 False\n"


@pytest.mark.parametrize(
    ("make", "seat", "same_as"),
    [
        (lambda game: Trader(), 0, "trader"),
        (lambda game: pyspiel.make_uniform_random_bot(1, 0), 1, "random"),
        (lambda game: PolicyBot(0, np.random, spiel_policy.UniformRandomPolicy(game)), 0, "random"),
        (spiel_policy.UniformRandomPolicy, 0, "random"),
        (lambda game: pyspiel.UniformPolicy(), 0, "random"),
        (lambda game: random_agent.RandomAgent(1, 4), 1, "random"),
    ],
    ids=["bot", "C++ bot", "PolicyBot", "Policy", "C++ Policy", "RL agent"],
)
def test_each_kind_of_player_gets_the_exact_score_of_its_built_in_twin(make, seat, same_as):
    options = TINY | {"caps": exact.Caps(3, 3, 0)}
    score = exact.score(as_policy(make(game_of(**TINY)), seat=seat), "roller", **options).score
    assert score == pytest.approx(exact.score(same_as, "roller", **options).score, abs=1e-6)


def test_a_bot_sees_the_hands_and_the_gift_from_its_own_seat():
    seen = []

    class Watcher(pyspiel.Bot):
        def step(self, state):
            seen.append(state.position)
            return state.legal_actions()[-1]

    game, observations = game_of(num_players=3), np.array([[1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 1, 0, 0]], np.float32)
    answer = as_policy(Watcher(), game, seat=2)(observations, masks_of(game.rules, observations))
    assert answer.tolist() == [[0, 0, 0, 0, 0, 1]]
    assert seen == [shapes_env.to_position(observations[0], seat=2)]


@pytest.mark.parametrize("search", [python_search, compiled_search])
def test_a_search_becomes_a_function_of_the_position(search):
    game = game_of(goal=3)
    kept, mean, anew = (as_policy(search(game, 6), game, samples=samples) for samples in (1, 4, None))
    assert np.array_equal(kept(CHOICES, MASKS), kept(CHOICES[::-1], MASKS[::-1])[::-1])
    assert not np.array_equal(anew(CHOICES, MASKS), anew(CHOICES, MASKS))
    assert {0, 1} < set(mean(CHOICES, MASKS).flat) <= {0, 0.25, 0.5, 0.75, 1}


def test_a_searchs_exact_score_agrees_with_its_games_and_one_that_draws_anew_is_refused():
    game = game_of(**TINY)
    policy = as_policy(compiled_search(game, 2), game)
    score = exact.score(policy, "roller", caps=exact.Caps(3, 3, 0)).score
    low, high = evaluate(policy, "roller", 20_000, luck_adjustment=False).interval
    assert low < score < high
    with pytest.raises(InputError, match="different answers"):
        exact.score(as_policy(compiled_search(game, 2), game, samples=None))


def test_a_bot_with_memory_starts_afresh_in_each_position_or_is_refused():
    class Tiring(pyspiel.Bot):
        def restart(self):
            self.moves = 0

        def step(self, state):
            self.moves += 1
            return EXCHANGE_TRIANGLES if self.moves == 1 else ROLL

    class Restartable(Tiring):
        def restart_at(self, state):
            self.restart()

    assert as_policy(Restartable(), game_of())(CHOICES, MASKS)[:, EXCHANGE_TRIANGLES].all()
    with pytest.raises(InputError, match="restart_at"):
        as_policy(Tiring(), game_of())(CHOICES, MASKS)


def test_a_policy_knows_its_bots_game():
    policy = as_policy(python_search(game_of(goal=3), 2))
    assert policy.rules == Rules(goal=3)
    with pytest.warns(UntrainedRulesWarning, match="goal=3"):
        assert load(policy, goal=2).rules == Rules(goal=2)
    with pytest.raises(InputError, match="made for 2 players"):
        evaluate(policy, num_players=3)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: as_policy("trader"), "takes an OpenSpiel bot"),
        (lambda: as_policy(python_search(pyspiel.load_game("tic_tac_toe"), 2)), "tic_tac_toe"),
        (lambda: as_policy(Trader(), game_of(), seat=2), "seat must be"),
        (lambda: as_policy(Trader(), samples=0), "samples must be"),
        (lambda: as_policy(Trader())(CHOICES, MASKS), r"as_policy\(bot, game\)"),
        (lambda: as_policy(pyspiel.make_uniform_random_bot(1, 0), game_of())(CHOICES, MASKS), "seat="),
        (lambda: as_policy(tabular_qlearner.QLearner(1, 4), game_of())(CHOICES, MASKS), "seat="),
    ],
)
def test_a_mistake_is_named(use, message):
    with pytest.raises(ValueError, match=message):
        use()


def test_openspiels_q_learner_trains_and_its_grade_rises():
    np.random.seed(0)  # noqa: NPY002 (the learner draws from it)
    game = game_of(goal=2)
    env = rl_environment.Environment(game, chance_event_sampler=rl_environment.ChanceEventSampler(0))
    agents = [tabular_qlearner.QLearner(seat, game.num_distinct_actions()) for seat in range(2)]
    policy = as_policy(agents[1], game, seat=1)
    before = exact.quick_grade(policy, games=2000)
    for _ in range(5000):
        step = env.reset()
        while not step.last():
            step = env.step([agents[step.current_player()].step(step).action])
        for agent in agents:
            agent.step(step)
    after = exact.quick_grade(policy, games=2000)
    assert before.interval[1] < after.interval[0]


def test_the_example_shows_a_larger_budget_playing_better():
    example = Path(__file__).parents[2] / "examples/openspiel_mcts.py"
    table = subprocess.check_output([sys.executable, example, "--goal", "2", "--budgets", "2", "16"], text=True)
    scores = {player: float(score) for player, score in re.findall(r"^(.+?) {2,}(0\.\d+)", table, re.MULTILINE)}
    assert scores["MCTS, 2 simulations"] + 0.01 < scores["MCTS, 16 simulations"] < scores["optimal"] == 0.5
