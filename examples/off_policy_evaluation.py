"""Importance sampling and fitted Q-evaluation on a Minari dataset, against the true value. It needs `minari[hdf5]`."""

import argparse
import os
import tempfile
import warnings

import gymnasium
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer

from shapes_env import exact
from shapes_env.rules import EXCHANGE_TRIANGLES, ROLL

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--episodes", type=int, default=5000)
parser.add_argument("--goal", type=int, default=3, help="how many squares win")
parser.add_argument("--out", help="a folder to keep the dataset in. By default it is deleted")
args = parser.parse_args()
if args.episodes < 100:
    parser.error("--episodes must be at least 100")
DATASET = f"shapes/goal{args.goal}-uniform-v0"
if args.out and os.path.exists(os.path.join(args.out, DATASET)):  # noqa: PTH110, PTH118
    parser.error(f"{args.out} has {DATASET} already. Choose another folder")


def behaviour(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True)


def target(observations, masks):
    """It mostly buys a square when it can, and otherwise rolls."""
    preferred = np.where(masks[:, EXCHANGE_TRIANGLES], EXCHANGE_TRIANGLES, ROLL)
    return 0.9 * np.eye(4)[preferred] + 0.1 * behaviour(observations, masks)


def play(env, seed, rng):
    """An episode. Minari keeps an info for each observation, so the last has probabilities too."""
    observation, info = env.reset(seed=seed)
    observations, masks, steps, over = [observation], [info["action_mask"]], [], False
    while not over:
        action = rng.choice(4, p=behaviour(observation[None], info["action_mask"][None])[0])
        observation, reward, terminated, truncated, info = env.step(action)
        observations.append(observation)
        masks.append(info["action_mask"])
        steps.append((action, reward, terminated, truncated))
        over = terminated or truncated
    observations, masks = np.array(observations), np.array(masks)
    infos = {"action_mask": masks, "action_probabilities": behaviour(observations, masks)}
    return EpisodeBuffer(None, seed, None, observations, *map(np.array, zip(*steps, strict=True)), infos)


def importance_ratio(episode):
    taken = np.arange(len(episode)), episode.actions
    wanted = target(episode.observations, episode.infos["action_mask"])
    return np.prod(wanted[taken] / episode.infos["action_probabilities"][taken])


def fitted_q_evaluation(episodes, truth):
    """The estimate, and the mean error of its Q-values. They are a table over a coarse view of the position."""
    observations = np.concatenate([episode.observations for episode in episodes])
    probabilities = target(observations, np.concatenate([episode.infos["action_mask"] for episode in episodes]))
    actions, rewards, terminated = (
        np.concatenate([getattr(episode, name) for episode in episodes])
        for name in ("actions", "rewards", "terminations")
    )
    ends = np.cumsum([len(episode) + 1 for episode in episodes]) - 1
    steps, firsts = np.delete(np.arange(len(observations)), ends), np.append(0, ends[:-1] + 1)

    seen = np.column_stack((observations[:, 0] >= 3, observations[:, [1, 2, 5, 6]].clip(max=max(4, args.goal))))
    cells = np.unique(seen, axis=0, return_inverse=True)[1]
    pairs, q_values = 4 * cells[steps] + actions, np.zeros((cells.max() + 1, 4))
    for _ in range(100):
        values = (probabilities * q_values[cells]).sum(axis=1)
        totals = np.bincount(pairs, rewards + ~terminated * values[steps + 1], q_values.size)
        q_values = (totals / np.bincount(pairs, minlength=q_values.size).clip(1)).reshape(-1, 4)
    true_q_values = truth.q_values(observations[steps])[np.arange(len(steps)), actions]
    return values[firsts].mean(), np.nanmean(np.abs(q_values.ravel()[pairs] - true_q_values))


with tempfile.TemporaryDirectory() as temporary:
    os.environ["MINARI_DATASETS_PATH"] = args.out or temporary
    env, rng = gymnasium.make("shapes_env:Shapes-v0", opponent="trader", goal=args.goal), np.random.default_rng(0)
    buffers = [play(env, seed, rng) for seed in range(args.episodes)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Minari asks for an author and a link
        minari.create_dataset_from_buffers(DATASET, buffers, env, algorithm_name="uniform", description=__doc__)
    dataset = list(minari.load_dataset(DATASET).iterate_episodes())

truth = exact.policy_values(target, against="trader", goal=args.goal)
true_value = 2 * truth.score - 1
print(f"The target's true expected reward is {true_value:+.4f}. Each estimate's error:")
print("episodes  mean return  importance sampling  weighted  fitted Q  its Q-values")
for count in (args.episodes // 100, args.episodes // 10, args.episodes):
    returns = np.array([episode.rewards.sum() for episode in dataset[:count]])
    ratios = np.array([importance_ratio(episode) for episode in dataset[:count]])
    fitted, q_error = fitted_q_evaluation(dataset[:count], truth)
    estimates = np.array([returns.mean(), ratios @ returns / count, ratios @ returns / ratios.sum(), fitted])
    print("{:8} {:+12.3f} {:+20.3f} {:+9.3f} {:+9.3f} {:13.3f}".format(count, *estimates - true_value, q_error))
