"""PPO in one file of plain torch, on gymnasium.make_vec."""

import argparse

import gymnasium
import torch
from torch import nn
from torch.distributions import Categorical

from shapes_agents.adapters import from_torch
from shapes_env import exact
from shapes_training import ShapesFeatures

GAMES, ROLLOUT, BATCH_SIZE = 1024, 16, 2048
LEARNING_RATE, ENTROPY, GAE_LAMBDA, CLIP = 3e-3, 0.1, 0.5, 0.2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=3_000_000)
parser.add_argument("--goal", type=int, default=9, help="how many squares win")
args = parser.parse_args()

# With SAME_STEP a finished game restarts at once, so every step is a real decision.
env = gymnasium.make_vec("shapes_env:Shapes-v0", GAMES, opponent="trader", autoreset_mode="SAME_STEP", goal=args.goal)
torch.manual_seed(0)
features = ShapesFeatures(env.single_observation_space, args.goal)
actor, critic = (
    nn.Sequential(nn.Linear(features.features_dim, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, outputs))
    for outputs in (int(env.single_action_space.n), 1)
)
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()])


def encode(observations):
    return features(torch.from_numpy(observations))


def choices(inputs, masks):
    return Categorical(logits=actor(inputs).masked_fill(masks == 0, -torch.inf), validate_args=False)


@torch.no_grad()
def play(observations, info):
    """One rollout as flat tensors, and where the games stand after it."""
    steps, residuals, ongoing = [], [], []
    inputs = encode(observations)
    values = critic(inputs)[:, 0]
    for _ in range(ROLLOUT):
        masks = torch.from_numpy(info["action_mask"])
        policy = choices(inputs, masks)
        actions = policy.sample()
        steps.append((inputs, masks, actions, policy.log_prob(actions), values))
        observations, rewards, terminated, truncated, info = env.step(actions.numpy())
        inputs = encode(observations)
        next_values = critic(inputs)[:, 0]
        ongoing.append(torch.from_numpy(~(terminated | truncated)))
        targets = torch.tensor(rewards, dtype=torch.float32) + next_values * ongoing[-1]
        for game in truncated.nonzero()[0]:  # a game that was cut short is worth what its last position was
            targets[game] += critic(encode(info["final_obs"][game]))[0]
        residuals.append(targets - values)
        values = next_values
    advantages = torch.stack(residuals)
    for step in reversed(range(ROLLOUT - 1)):
        advantages[step] += GAE_LAMBDA * ongoing[step] * advantages[step + 1]
    return [*map(torch.cat, zip(*steps, strict=True)), advantages.flatten()], observations, info


player = from_torch(nn.Sequential(features, actor), illegal_action="mask")
untrained = exact.quick_grade(player, goal=args.goal)
observations, info = env.reset(seed=0)
for done in range(0, args.steps, GAMES * ROLLOUT):
    left = 1 - done / args.steps
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * left
    rollout, observations, info = play(observations, info)
    for rows in torch.randperm(GAMES * ROLLOUT).split(BATCH_SIZE):
        inputs, masks, actions, old_log_probs, old_values, advantages = (column[rows] for column in rollout)
        policy = choices(inputs, masks)
        ratios = (policy.log_prob(actions) - old_log_probs).exp()
        scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        gain = torch.min(ratios * scaled, ratios.clamp(1 - CLIP, 1 + CLIP) * scaled).mean()
        value_loss = nn.functional.mse_loss(critic(inputs)[:, 0], old_values + advantages)
        optimizer.zero_grad()
        (value_loss - gain - ENTROPY * left * policy.entropy().mean()).backward()
        optimizer.step()

# exact.grade takes the same arguments, is slower, and adds the exploitability and the costliest mistakes.
grade = exact.quick_grade(player, goal=args.goal)
print(f"Before training: {untrained.score_vs_optimal:.4f}")
print(f"Score against optimal: {grade.score_vs_optimal:.4f}")
