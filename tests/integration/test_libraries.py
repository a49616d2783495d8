"""The glue, and the libraries' own PettingZoo wrappers. Imports are inside the tests, since `dev` lacks them."""

import gymnasium
import numpy as np
import pytest
import torch

import shapes_env
from shapes_agents.features import feature_layer
from shapes_env import Rules
from shapes_env.game.encoding import masks_of

pytestmark = pytest.mark.integration

VIEWS = np.random.default_rng(0).integers([6, 6, 6, 2] * 2, size=(300, 8)).astype(np.float32)
MASKS = masks_of(Rules(), VIEWS)


@pytest.mark.parametrize(("options", "flag"), [({"num_players": 3, "goal": 2}, 0), ({"max_cycles": 2}, 1)])
def test_rllibs_agents_all_end_together_with_their_rewards(options, flag):
    from ray.rllib.utils.pre_checks.env import check_multiagent_environments

    from shapes_training.libraries.rllib import ShapesMultiAgentEnv

    env = ShapesMultiAgentEnv(options)
    check_multiagent_environments(env)
    views, _ = env.reset(seed=0)
    while len(views) == 1:
        ((mover, view),) = views.items()
        assert env.observation_spaces[mover].contains(view)
        views, rewards, *flags, _ = env.step({mover: view["action_mask"].argmax()})
    assert flags[flag] == dict.fromkeys([*env.possible_agents, "__all__"], True)
    assert not any(flags[1 - flag].values())
    assert sorted(rewards.values()) == ([0, 0] if flag else [-0.5, -0.5, 1])


def test_rllibs_module_gives_illegal_actions_no_chance():
    from shapes_training.libraries.rllib import MaskedModule, ShapesMultiAgentEnv, as_policy

    env = ShapesMultiAgentEnv()
    spaces = {"observation_space": env.observation_spaces["player_0"], "action_space": env.action_spaces["player_0"]}
    module = MaskedModule(**spaces, model_config={"hidden": [16]})
    batch = {"obs": {"observations": torch.tensor(VIEWS), "action_mask": torch.tensor(MASKS).float()}}
    chances = module.forward_exploration(batch)["action_dist_inputs"].softmax(dim=1).detach().numpy()
    np.testing.assert_array_equal(chances > 0, MASKS)
    np.testing.assert_allclose(as_policy(module, sample=True)(VIEWS, MASKS), chances, atol=1e-6)


def test_rllibs_environment_and_module_take_house_rules():
    from shapes_training.libraries.rllib import MaskedModule, ShapesMultiAgentEnv

    house = {"doubles": "perilous", "prices": [4, 2, 1]}
    env = ShapesMultiAgentEnv(house)
    views, _ = env.reset(options={"hands": [[3, 2, 4, 0], [0, 0, 0, 0]], "dice": [1, 1, 2]})
    assert views["player_0"]["action_mask"].tolist() == [1, 0, 1, 1]
    assert env.step({"player_0": 0})[0]["player_1"]["observations"][4:].tolist() == [3, 2, 2, 0]
    spaces = {"observation_space": env.observation_spaces["player_0"], "action_space": env.action_spaces["player_0"]}
    features = MaskedModule(**spaces, model_config=house).actor[0]
    np.testing.assert_array_equal(features.weight, feature_layer(Rules(**house))[0])


def test_torchrls_environment_takes_house_rules():
    from shapes_training.libraries.torchrl import ShapesTorchEnv

    env = ShapesTorchEnv(1, "roller", seat=0, doubles="perilous", prices=[4, 2, 1])
    seen = env.reset(options={"hands": [[3, 2, 4, 0], [0, 0, 0, 0]], "dice": [1, 1, 2, 1, 2]})
    assert seen["action_mask"].tolist() == [[True, False, True, True]]
    assert env.step(seen.set("action", torch.tensor([0])))["next", "observation"][0, :4].tolist() == [3, 2, 2, 0]


def test_tianshous_dqn_explores_within_the_mask_and_becomes_a_policy():
    from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
    from tianshou.data import Batch, Collector, VectorReplayBuffer
    from tianshou.env import DummyVectorEnv
    from tianshou.utils.net.common import Net

    from shapes_training.libraries.tianshou import MaskInObservation, as_policy

    envs = DummyVectorEnv([lambda: MaskInObservation(gymnasium.make("Shapes-v0", illegal_action="raise"))] * 2)
    envs.seed(0)
    network = Net(state_shape=8, action_shape=4, hidden_sizes=[16])
    policy = DiscreteQLearningPolicy(model=network, action_space=gymnasium.spaces.Discrete(4), eps_inference=1)
    buffer = VectorReplayBuffer(400, 2)
    Collector(policy, envs, buffer, exploration_noise=True).collect(n_step=400, reset_before_collect=True)
    assert set(buffer.act) >= {0, 1, 2}
    own = policy(Batch(obs=Batch(obs=VIEWS, mask=MASKS), info=Batch())).act
    np.testing.assert_array_equal(as_policy(policy, illegal_action="mask")(VIEWS, MASKS), own)


def test_tianshous_pettingzoo_wrapper_gets_both_players_rewards():
    from tianshou.env import PettingZooEnv

    env, over = PettingZooEnv(shapes_env.env(goal=2)), False
    view, _ = env.reset(seed=0)
    while not over:
        view, rewards, over, *_ = env.step(np.argmax(view["mask"]))
    assert sorted(rewards) == [-1, 1]


@pytest.mark.parametrize("players", [2, 3])
def test_torchrls_env_keeps_its_specs_and_restarts_only_finished_games(players):
    from tensordict.nn import TensorDictModule
    from torchrl.envs import check_env_specs

    from shapes_training.libraries.torchrl import ShapesTorchEnv

    def first_legal(action_mask):
        return action_mask.int().argmax(dim=1)

    def rollout():
        env.set_seed(1)
        return env.rollout(60, TensorDictModule(first_legal, ["action_mask"], ["action"]), break_when_any_done=False)

    env = ShapesTorchEnv(8, num_players=players, goal=2, max_cycles=6)
    check_env_specs(env)
    steps = rollout()
    after, done = steps["next"], steps["next", "done"][:, :-1, 0]
    assert (steps["observation"][:, 1:][~done] == after["observation"][:, :-1][~done]).all()
    assert steps["observation"][:, 1:][done][:, 3].sum() == 0
    assert (steps["observation"][:, 1:][done][:, :3].sum(dim=1) < players).all()  # at most the others' gifts
    assert after["truncated"].any()
    assert set(after["reward"][after["terminated"]].tolist()) == {1, -1 / (players - 1)}
    assert not after["reward"][~after["terminated"]].any()
    assert (rollout() == steps).all()


def test_a_torchrl_actors_network_plays_as_the_actor_does_in_its_own_environment():
    from tensordict.nn import TensorDictModule
    from torchrl.envs import ExplorationType, set_exploration_type
    from torchrl.modules import MaskedCategorical, ProbabilisticActor

    from shapes_agents.adapters import from_torch
    from shapes_training.libraries.torchrl import ShapesTorchEnv

    torch.manual_seed(0)
    network, env = torch.nn.Linear(8, 4), ShapesTorchEnv(16, goal=3, illegal_action="raise")
    env.set_seed(0)
    actor = ProbabilisticActor(
        TensorDictModule(network, in_keys=["observation"], out_keys=["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
    )
    with set_exploration_type(ExplorationType.DETERMINISTIC):
        steps = env.rollout(30, actor, break_when_any_done=False).reshape(-1)
    ours = from_torch(network, illegal_action="mask")(steps["observation"].numpy(), steps["action_mask"].numpy())
    assert len(set(ours)) > 1
    np.testing.assert_array_equal(ours, steps["action"])


@pytest.mark.parametrize("make", [shapes_env.env, shapes_env.parallel_env])
def test_torchrls_pettingzoo_wrapper_plays_a_game_out(make):
    from torchrl.envs import PettingZooWrapper

    steps = PettingZooWrapper(make(goal=2, illegal_action="raise"), use_mask=True, seed=0).rollout(2000)
    last = steps[-1]["next"]
    rewards = [last[key].flatten() for key in last.keys(True, True) if key[-1] == "reward"]
    assert sorted(torch.cat(rewards).tolist()) == [-1, 1]
