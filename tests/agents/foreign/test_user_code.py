"""A policy from the user's file reaches worker processes, which have never imported that file."""

import copy
import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from shapes_agents import load
from shapes_env import Rules
from shapes_env.agents.network.agent import Agent

BOT = """
from habits_of_bot import Hoarder

def policy(observations, masks):
    return 1 * masks[:, 1]

anonymous = lambda observations, masks: 2 * masks[:, 2]
hoarder = Hoarder()
"""
HABITS = """
from shapes_env import Rules

class Hoarder:
    rules = Rules(goal=3)
    shape = 0

    def __call__(self, observations, masks):
        return self.shape * masks[:, self.shape]
"""


@pytest.fixture
def bots(tmp_path, monkeypatch):
    """A function, a lambda and an object that changed after loading, from a file; and a module's function."""
    (tmp_path / "bot.py").write_text(BOT)
    (tmp_path / "bot_as_module.py").write_text(BOT)
    (tmp_path / "habits_of_bot.py").write_text(HABITS)
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        bots = [load(spec) for spec in ("bot.py:policy", "bot.py:anonymous", "bot.py:hoarder", "bot_as_module:policy")]
    bots[2].shape = 1
    return bots


def makers(bots):
    """Each worker gets all the bots, as the opponents at one table."""
    bots[2].rules = None
    return [partial(gymnasium.make, "shapes_env:Shapes-v0", opponent=bots, num_players=5, gift="next")]


def views_of(step):
    return [step(np.zeros(1, np.int64))[0].tolist() for _ in range(12)]


def test_a_policy_from_a_file_keeps_its_name_rules_and_state(bots):
    assert [bot.__name__ for bot in bots] == ["policy", "<lambda>", "Hoarder", "policy"]
    assert bots[2].rules == Rules(goal=3)
    masks = np.ones((1, 4), np.int8)
    for twins in (pickle.loads(pickle.dumps(bots)), copy.deepcopy(bots)):
        assert [twin(None, masks).item() for twin in twins] == [1, 2, 1, 1]


def test_a_trained_agent_from_a_python_file_is_still_an_agent(tmp_path):
    (tmp_path / "mine.py").write_text("from shapes_agents import load\nagent = load('pretrained')")
    assert isinstance(load(f"{tmp_path / 'mine.py'}:agent"), Agent)


@pytest.mark.timeout(120)
def test_a_policy_from_a_file_plays_in_a_spawned_worker(bots):
    here, there = SyncVectorEnv(makers(bots)), AsyncVectorEnv(makers(bots), context="spawn")
    try:
        here.reset(seed=0)
        there.reset(seed=0)
        assert views_of(there.step) == views_of(here.step)
    finally:
        there.close(terminate=True)


@pytest.mark.slow
@pytest.mark.timeout(180)
def test_a_policy_from_a_file_plays_in_a_worker_of_sb3(bots):
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

    views = []
    for env in (DummyVecEnv(makers(bots)), SubprocVecEnv(makers(bots))):
        env.seed(0)
        env.reset()
        views.append(views_of(env.step))
        env.close()
    assert views[0] == views[1]
