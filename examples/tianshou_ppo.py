"""Tianshou: PPO with action masks, against `trader`."""

import argparse

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OnPolicyTrainerParams

from shapes_env import exact
from shapes_training.libraries.networks import mlp
from shapes_training.libraries.tianshou import Critic, MaskedActor, MaskInObservation, as_policy

GAMES, ROLLOUT = 64, 4096

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=200_000)
parser.add_argument("--goal", type=int, default=9, help="how many squares win")
args = parser.parse_args()


def make_env():
    return MaskInObservation(gymnasium.make("shapes_env:Shapes-v0", opponent="trader", goal=args.goal))


np.random.seed(0)  # noqa: NPY002 (Tianshou shuffles with the global generator)
torch.manual_seed(0)
env, envs = make_env(), DummyVectorEnv([make_env] * GAMES)
envs.seed(0)
vectors = env.observation_space["obs"]
actor = MaskedActor(mlp(vectors, int(env.action_space.n), goal=args.goal))
algorithm = PPO(
    policy=DiscreteActorPolicy(actor=actor, action_space=env.action_space, observation_space=env.observation_space),
    critic=Critic(mlp(vectors, 1, goal=args.goal)),
    optim=AdamOptimizerFactory(lr=1e-3),
    gamma=1.0,
    gae_lambda=0.5,
    ent_coef=0.02,
    max_batchsize=ROLLOUT,
)
untrained = exact.quick_grade(as_policy(algorithm.policy), goal=args.goal)
algorithm.run_training(
    OnPolicyTrainerParams(
        training_collector=Collector(algorithm, envs, VectorReplayBuffer(ROLLOUT, GAMES)),
        max_epochs=1,
        epoch_num_steps=args.steps,
        collection_step_num_env_steps=ROLLOUT,
        update_step_num_repetitions=3,
        batch_size=512,
        verbose=False,
        show_progress=False,
    )
)

# exact.grade takes the same arguments, is slower, and adds the exploitability and the costliest mistakes.
grade = exact.quick_grade(as_policy(algorithm.policy), goal=args.goal)
print(f"Before training: {untrained.score_vs_optimal:.4f}")
print(f"Score against optimal: {grade.score_vs_optimal:.4f}")
