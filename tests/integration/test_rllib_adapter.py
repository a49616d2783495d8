"""An `RLModule` plays through `as_policy` as it does under RLlib's own env runners, or is refused.

Imports are inside the functions, since `dev` lacks the library.
"""

import gymnasium
import numpy as np
import pytest
import torch

from shapes_env import InputError, Rules
from shapes_env.agents.foreign.fit import probes
from shapes_env.game.encoding import masks_of

pytestmark = pytest.mark.integration

RULES = Rules(goal=3)


def one_seat(config, illegal_action="roll"):
    from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner

    arguments = {"goal": 3, "illegal_action": illegal_action}
    return SingleAgentEnvRunner(config=config.environment("Shapes-v0", env_config=arguments).debugging(seed=0))


def every_seat(module_class):
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.core.rl_module import MultiRLModuleSpec, RLModuleSpec
    from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

    from shapes_training.libraries.rllib import ShapesMultiAgentEnv

    config = PPOConfig().environment(ShapesMultiAgentEnv, env_config={"goal": 3}).debugging(seed=0)
    config.multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
    config.rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs={"shared": RLModuleSpec(module_class)}))
    return MultiAgentEnvRunner(config=config)


def assert_plays_as_in(runner, module, has_probabilities=True):
    from shapes_training.libraries.rllib import as_policy

    for weights in module.parameters():
        torch.nn.init.normal_(weights, 0, 0.2)
    for explore in (False, True) if has_probabilities else (False,):
        games = runner.sample(num_episodes=10, explore=explore)
        episodes = [each for game in games for each in getattr(game, "agent_episodes", {0: game}).values()]
        views = [each.get_observations(step) for each in episodes for step in range(len(each))]
        observations = np.array([view["observations"] if isinstance(view, dict) else view for view in views])
        actions, masks = np.concatenate([each.get_actions() for each in episodes]), masks_of(RULES, observations)
        legal = masks[np.arange(len(masks)), actions]
        policy = as_policy(module, sample=explore)
        answer = policy(observations, masks)
        assert policy.rules == RULES
        if explore:
            own = np.exp(np.concatenate([each.get_extra_model_outputs("action_logp") for each in episodes]))
            exchanges = np.flatnonzero(legal * actions)
            assert len(exchanges) > 0
            np.testing.assert_allclose(answer[exchanges, actions[exchanges]], own[exchanges], atol=1e-5)
        else:
            np.testing.assert_array_equal(answer, actions * legal)


@pytest.mark.usefixtures("no_http")
def test_a_module_plays_as_it_does_in_its_own_environment_or_is_refused():
    from ray.rllib.algorithms.dqn import DQNConfig
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.connectors.env_to_module import MeanStdFilter
    from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule

    from shapes_training.libraries.ray import local_ray
    from shapes_training.libraries.rllib import MaskedModule, as_policy

    class Unmasked(MaskedModule):
        def _forward(self, batch, **_):
            return {"action_dist_inputs": self.actor(batch["obs"]["observations"])}

    class WarmWhileExploring(MaskedModule):
        def _forward_exploration(self, batch, **_):
            return {key: logits / 3 for key, logits in self._forward(batch).items()}

    with local_ray():
        for module_class in (MaskedModule, ActionMaskingTorchRLModule, Unmasked, WarmWhileExploring):
            runner = every_seat(module_class)
            assert_plays_as_in(runner, runner.module["shared"])
        ppo, dqn = one_seat(PPOConfig()), one_seat(DQNConfig())
        assert_plays_as_in(ppo, ppo.module)
        assert_plays_as_in(dqn, dqn.module, has_probabilities=False)
        scaled = PPOConfig().env_runners(env_to_module_connector=lambda *_, **__: MeanStdFilter())
        for module, stated, message in [
            (dqn.module, {"sample": True}, "neither sample"),
            (dqn.module, {"illegal_action": "mask"}, "nor be given masks"),
            (one_seat(PPOConfig(), "lose").module, {"sample": True}, "illegal_action"),
            (one_seat(scaled).module, {}, "a connector changed"),
            (one_seat(PPOConfig().rl_module(model_config={"use_lstm": True})).module, {}, "is recurrent"),
            (torch.nn.Linear(8, 4), {}, "takes a torch RLModule"),
        ]:
            with pytest.raises(InputError, match=message):
                as_policy(module, **stated)(*probes(RULES))


def test_a_module_whose_distribution_has_another_best_action_is_refused():
    from ray.rllib.core.distribution.torch.torch_distribution import TorchCategorical, TorchDeterministic

    from shapes_training.libraries.rllib import MaskedModule, ShapesMultiAgentEnv, as_policy

    class Contrary(TorchCategorical):
        def to_deterministic(self):
            return TorchDeterministic(self.logits.argmin(dim=1))

    module = MaskedModule(
        observation_space=ShapesMultiAgentEnv().observation_spaces["player_0"],
        action_space=gymnasium.spaces.Discrete(4),
        model_config={},
    )
    module.action_dist_cls = Contrary
    with pytest.raises(InputError, match="does not play as"):
        as_policy(module)


def test_a_module_that_observes_the_rules_plays_each_game_as_it_does_there():
    from shapes_agents import load
    from shapes_training.libraries.rllib import MaskedModule, ShapesMultiAgentEnv, as_policy

    games = [Rules(goal=2, prices=(1, 1, 1)), RULES]
    env = ShapesMultiAgentEnv({"rules": games, "observe_rules": True})
    spaces = {"observation_space": env.observation_spaces["player_0"], "action_space": env.action_spaces["player_0"]}
    module = MaskedModule(**spaces, model_config={"goal": 3})
    for rules in games:
        seen, masks = probes(rules, observe_rules=True)
        view = {"observations": torch.tensor(seen), "action_mask": torch.tensor(masks)}
        own = module.forward_inference({"obs": view})["action_dist_inputs"].argmax(dim=1)
        assert np.array_equal(load(as_policy(module), **rules.as_dict())(seen[:, :8], masks), own)
