"""The agent file: an `Agent`'s weights, with its rules and origin as JSON. It may hold a table instead."""

from pathlib import Path
from typing import Any

import numpy as np

from shapes_env.agents.identity import shareable_provenance
from shapes_env.agents.network.agent import Agent, general_of
from shapes_env.agents.network.forward import compile_network
from shapes_env.base.arrays import Array
from shapes_env.base.errors import InputError
from shapes_env.base.tensor_file import read_tensors, write_tensors
from shapes_env.game.mix import GameMix
from shapes_env.game.policies import Policy
from shapes_env.migrations import AGENT_VERSION, check_options_known, upgrade_agent
from shapes_env.rule_options import Rules

_GENERAL, _CRITIC_LOGITS = "general", "odds"
"""The values of the key `network`. It is null for an ordinary network whose critic ends in expected rewards."""


def write_agent(agent: Agent, path: Path) -> None:
    details: dict[str, Any] = {"activation": agent.activation, "provenance": shareable_provenance(agent.provenance)}
    details["table"] = None
    if agent.general is None:
        details |= {"rules": agent.rules.as_dict(), "network": _CRITIC_LOGITS if agent.critic_gives_logits else None}
    else:
        games = agent.trained_for or GameMix.of(agent.rules)
        details |= {"rules": games.main.as_dict(), "network": _GENERAL, "games": games.lists()}
    write_tensors(path, "agent", AGENT_VERSION, agent.tensors(), details)


def read_agent(path: Path) -> Agent:
    agent = read_policy(path)
    if not isinstance(agent, Agent):
        raise InputError(f"{path} holds a table, where a network is needed.")
    return agent


def read_policy(path: Path) -> Policy:
    tensors, details = read_tensors(path, "agent", AGENT_VERSION)
    check_options_known(str(path), details.get("rules"))
    details = upgrade_agent(details)
    if details["table"] is not None:
        from shapes_env.agents.table_file import table_from  # the solver loads only when needed

        return table_from(path, tensors, details)
    try:
        agent = _agent(tensors, details)
        if sound := _layers_fit(agent):
            compile_network(agent.features, agent.actor, agent.activation)
    except (LookupError, TypeError, ValueError):
        sound = False
    if not sound:
        raise InputError(f"{path} is damaged: its weights do not make a network for its rules.")
    return agent


def _agent(tensors: dict[str, Array], details: dict[str, Any]) -> Agent:
    rules, activation, provenance = Rules.of(**details["rules"]), details["activation"], details["provenance"]
    if details["network"] == _GENERAL:
        general, games = general_of(tensors), GameMix.of(rules, **details["games"])
        return Agent.from_general(general, rules, activation, provenance=provenance, trained_for=games)
    gives_logits = {None: False, _CRITIC_LOGITS: True}[details["network"]]
    return Agent.from_tensors(tensors, rules, activation, provenance=provenance, critic_gives_logits=gives_logits)


def _layers_fit(agent: Agent) -> bool:
    for stack, outputs in ((agent.actor, agent.rules.num_actions), (agent.critic, agent.rules.num_players)):
        width = agent.rules.observation_size
        for weight, bias in (agent.features, *stack):
            if bias.ndim != 1 or weight.shape != (len(bias), width):
                return False
            width = len(bias)
        if not stack or width != outputs:
            return False
    return all(array.dtype == np.float32 and np.isfinite(array).all() for array in agent.tensors().values())
