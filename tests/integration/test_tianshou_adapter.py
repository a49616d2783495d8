"""A Tianshou policy plays through `as_policy` as it does under Tianshou's own collector, or is refused.

Imports are inside the functions, since `dev` lacks the library.
"""

import gymnasium
import numpy as np
import pytest
import torch

from shapes_agents import load
from shapes_env import InputError, Rules
from shapes_env.agents.foreign.fit import probes
from shapes_env.game.encoding import masks_of

pytestmark = pytest.mark.integration

RULES, ACTIONS = Rules(goal=3), gymnasium.spaces.Discrete(4)
PLAIN = {"illegal_action": "roll", "obs_rms": False}


class Diary(gymnasium.Wrapper):
    """Each true position, and the action that the game made of the learner's choice."""

    def __init__(self):
        super().__init__(gymnasium.make("shapes_env:Shapes-v0", illegal_action="roll", goal=3))
        self.positions, self.played = [], []

    def reset(self, **arguments):
        self.seen, info = super().reset(**arguments)
        return self.seen, info

    def step(self, action):
        self.positions.append(self.seen)
        self.seen, *rest, info = super().step(action)
        self.played.append(0 if info["illegal_action"] else action)
        return self.seen, *rest, info


def make(kind, **arguments):
    from tianshou.algorithm.modelfree.c51 import C51Policy
    from tianshou.algorithm.modelfree.discrete_sac import DiscreteSACPolicy
    from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
    from tianshou.algorithm.modelfree.qrdqn import QRDQNPolicy
    from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
    from tianshou.utils.net.common import Net, Recurrent
    from tianshou.utils.net.discrete import DiscreteActor

    from shapes_training.libraries.tianshou import MaskedActor

    def net(**more):
        return Net(state_shape=8, action_shape=4, hidden_sizes=[16], **more)

    torch.manual_seed(1)
    arguments["action_space"] = ACTIONS
    best = arguments | {"deterministic_eval": True}
    policy = {
        "masked actor": lambda: DiscreteActorPolicy(actor=MaskedActor(torch.nn.Linear(8, 4)), **best),
        "actor": lambda: DiscreteActorPolicy(actor=net(), **best),
        "softmax actor": lambda: DiscreteActorPolicy(
            actor=DiscreteActor(preprocess_net=net(), action_shape=4), dist_fn=torch.distributions.Categorical, **best
        ),
        "sac": lambda: DiscreteSACPolicy(actor=net(), **best),
        "dqn": lambda: DiscreteQLearningPolicy(model=net(), **arguments),
        "c51": lambda: C51Policy(model=net(softmax=True, num_atoms=5), num_atoms=5, **arguments),
        "qrdqn": lambda: QRDQNPolicy(model=net(num_atoms=5), **arguments),
        "recurrent": lambda: DiscreteActorPolicy(actor=Recurrent(layer_num=1, state_shape=8, action_shape=4), **best),
    }[kind]()
    for weights in policy.parameters():
        torch.nn.init.normal_(weights, 0, 0.5)
    return policy


@pytest.mark.parametrize(
    ("kind", "seen"),
    [
        *((kind, "masks") for kind in ("masked actor", "dqn", "c51", "qrdqn")),
        *((kind, "plain") for kind in ("actor", "softmax actor", "sac", "dqn", "c51", "qrdqn")),
        *((kind, "scaled") for kind in ("actor", "dqn")),
    ],
)
def test_a_policy_plays_as_it_does_in_its_own_environment(kind, seen):
    from tianshou.data import Collector
    from tianshou.env import DummyVectorEnv, VectorEnvNormObs

    from shapes_training.libraries.tianshou import MaskInObservation, as_policy

    policy, diary = make(kind), Diary()
    envs = DummyVectorEnv([lambda: MaskInObservation(diary) if seen == "masks" else diary])
    envs.seed(0)
    stated = {"illegal_action": "mask"} if seen == "masks" else PLAIN
    if seen == "scaled":
        envs = VectorEnvNormObs(envs, update_obs_rms=False)
        envs.obs_rms.update(probes(RULES)[0])
        stated = PLAIN | {"obs_rms": envs.get_obs_rms()}
    Collector(policy, envs).collect(n_step=300, reset_before_collect=True)
    positions = np.array(diary.positions)
    assert len(set(diary.played)) > 1
    np.testing.assert_array_equal(as_policy(policy, **stated)(positions, masks_of(RULES, positions)), diary.played)


@pytest.mark.parametrize("kind", ["actor", "softmax actor", "sac"])
def test_probabilities_are_those_that_the_policy_draws_from(kind):
    from tianshou.data import Batch

    from shapes_training.libraries.tianshou import as_policy

    policy, (observations, masks) = make(kind), probes(RULES)
    policy.deterministic_eval = False
    generator = torch.get_rng_state()
    ours = as_policy(policy, sample=True, **PLAIN)(observations, masks)
    assert torch.get_rng_state().equal(generator)
    assert not policy.deterministic_eval
    own = policy(Batch(obs=observations, info=Batch())).dist.probs.detach().numpy()
    np.testing.assert_allclose(ours[:, 1:], (own * masks)[:, 1:], atol=1e-6)
    np.testing.assert_allclose(ours.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize(("kind", "masked"), [("masked actor", True), ("dqn", True), ("actor", False)])
def test_a_policy_with_its_environments_space_knows_its_game_and_its_masks(kind, masked):
    from shapes_training.libraries.tianshou import MaskInObservation, as_policy

    policy = make(kind, observation_space=(MaskInObservation(Diary()) if masked else Diary()).observation_space)
    player = load(as_policy(policy, obs_rms=None if masked else False))
    stated = as_policy(make(kind), **{"illegal_action": "mask"} if masked else PLAIN)
    assert player.rules == RULES
    np.testing.assert_array_equal(player(*probes(RULES)), stated(*probes(RULES)))


@pytest.mark.parametrize(
    ("kind", "stated", "message"),
    [
        ("dqn", {}, "Add illegal_action='mask' if"),
        ("dqn", {"illegal_action": "roll"}, "Add obs_rms=False"),
        ("dqn", {"illegal_action": "mask", "sample": True}, "cannot sample"),
        ("actor", {}, "Add obs_rms=False"),
        ("actor", {"obs_rms": True}, "obs_rms must be"),
        ("actor", {"obs_rms": False, "sample": True}, "pass illegal_action='roll'"),
        ("recurrent", PLAIN, "is recurrent"),
    ],
)
def test_what_is_unknown_and_matters_is_refused(kind, stated, message):
    from shapes_training.libraries.tianshou import as_policy

    with pytest.raises(InputError, match=message):
        as_policy(make(kind), **stated)(*probes(RULES))


def test_a_policy_without_a_space_needs_its_game_named():
    from shapes_training.libraries.tianshou import as_policy

    policy = as_policy(make("masked actor"))
    with pytest.raises(InputError, match="does not record its game"):
        load(policy)
    assert load(policy, goal=3) is policy


def test_a_policy_that_acts_otherwise_or_sees_something_else_is_refused():
    from shapes_training.libraries.tianshou import as_policy

    remapped, stacked = make("actor"), make("masked actor")
    remapped.map_action = lambda actions: 3 - actions
    stacked.actor.network = torch.nn.Linear(9, 4)
    scaled = make("actor", observation_space=gymnasium.wrappers.NormalizeObservation(Diary()).observation_space)
    for policy, message in [
        (remapped, "does not play as"),
        (stacked, "does not take the observations"),
        (scaled, "does not take the observations"),
        (scaled.actor, "takes a Tianshou policy"),
    ]:
        with pytest.raises(InputError, match=message):
            as_policy(policy, **PLAIN)


def test_a_policy_that_observes_the_rules_plays_each_game_as_it_does_there():
    from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy

    from shapes_training.libraries.tianshou import MaskedActor, MaskInObservation, as_policy

    games = [Rules(goal=2, prices=(1, 1, 1)), RULES]
    env = MaskInObservation(gymnasium.make("shapes_env:Shapes-v0", rules=games, observe_rules=True))
    network = torch.nn.Linear(21, 4)
    policy = DiscreteActorPolicy(
        actor=MaskedActor(network), action_space=ACTIONS, observation_space=env.observation_space
    )
    for rules in games:
        seen, masks = probes(rules, observe_rules=True)
        own = network(torch.tensor(seen)).masked_fill(torch.tensor(masks) == 0, -torch.inf).argmax(dim=1)
        assert np.array_equal(load(as_policy(policy), **rules.as_dict())(seen[:, :8], masks), own)
