"""The weights that a run begins with, when its config names an agent under `start_from`."""

from shapes_agents.features import feature_layer
from shapes_agents.transfer import transferred
from shapes_env.agents.loading import load, names_no_game
from shapes_env.agents.network import Agent
from shapes_env.agents.network.forward import Layer
from shapes_env.agents.network.views import general_features
from shapes_env.base.errors import InputError, without_rule_warnings
from shapes_env.rules import TRIANGLE
from shapes_training.config.files import load_config
from shapes_training.config.settings import Config, NetworkConfig


def starting_point(config: Config) -> tuple[Config, Agent]:
    """The config, and an agent with its network. A config that sets no layers takes over the agent's."""
    try:
        agent = _named_agent(config)
        if agent.general is not None and _states_no_shape(config.network):
            taken = _shape_of(agent) | {"features": _recorded_features(agent)}
            if config.reads_rules or config.network.reads_rules is not None:  # then the agent has to agree
                taken["reads_rules"] = config.network.reads_rules
            config = load_config(config, {"network": taken})
        elif agent.general is None and _layers(config.network) == _layers(NetworkConfig()):
            config = load_config(config, {f"network.{name}": _shape_of(agent)[name] for name in ("actor", "critic")})
            if config.network.features == NetworkConfig().features:
                config = load_config(config, {"network.features": _recorded_features(agent)})
        if differences := _differences(agent, config):
            advice = ""
            if agent.general is not None and config.reads_rules and not _reads_rules(agent):
                advice = " Set network.reads_rules=false to train it on without seeing the rules."
            elif agent.general is not None and differences[0].startswith("network."):
                advice = " Leave `network` out of the config and its preset, or set the agent's values."
            raise InputError(f"{agent.name} has another network than this config: {'; '.join(differences)}.{advice}")
    except InputError as error:
        raise InputError(f"start_from: {error}") from None
    if agent.general is not None:
        return config, agent
    agent = agent if agent.trained_for is None else agent.under(agent.trained_for.main)
    rules = config.game.rules
    features = feature_layer(rules, **config.network.features.model_dump())
    if features[0].shape == agent.features[0].shape:
        return config, agent
    return config, transferred(agent, rules, features)


def _states_no_shape(network: NetworkConfig) -> bool:
    return network == NetworkConfig(general=network.general, reads_rules=network.reads_rules)


def _layers(network: NetworkConfig) -> tuple[tuple[int, ...], ...]:
    return network.actor, network.critic


def _named_agent(config: Config) -> Agent:
    """A file is opened for its own game. `pretrained` is the shipped agent that suits the run."""
    spec, options = str(config.start_from), {}
    if names_no_game(spec):
        options = config.game.rules.as_dict()
        options |= {"num_players": 3} if config.is_general else {}  # where there is no specialist
        options |= {"doubles": "perilous"} if config.reads_rules else {}  # where only the one for house rules plays
    with without_rule_warnings():
        agent = load(spec, **options)
    if not isinstance(agent, Agent):
        raise InputError(f"{spec} is not a trained agent, so it has no weights to give.")
    return agent


def _shape_of(agent: Agent) -> dict[str, object]:
    """The keys of `network` that the weights show."""

    def widths(stack: tuple[Layer, ...]) -> list[int]:
        return [len(bias) for _, bias in stack[:-1]]

    own = agent.general or agent
    return {
        "general": agent.general is not None,
        "reads_rules": _reads_rules(agent),
        "actor": widths(own.actor),
        "critic": widths(own.critic),
        "activation": agent.activation,
    }


def _reads_rules(agent: Agent) -> bool:
    return agent.general is not None and agent.general.reads_rules


def _recorded_features(agent: Agent) -> dict[str, object]:
    return dict(agent.provenance.get("config", {}).get("network", {}).get("features", {}))


def _differences(agent: Agent, config: Config) -> list[str]:
    wanted = config.network.model_dump(mode="json") | {"general": config.is_general, "reads_rules": config.reads_rules}
    own = _shape_of(agent)
    if config.is_general and agent.general is None:
        return ["it is for one game, and this run needs a general one. Train the first stage with network.general=true"]
    found = [f"network.{key} is {own[key]} there and {wanted[key]} here" for key in own if own[key] != wanted[key]]
    if agent.critic_gives_logits and agent.general is None:
        found.append("it was folded from a general network, for one game")
    made_for = agent.rules if agent.trained_for is None else agent.trained_for.main
    settings = config.network.features.model_dump()
    if agent.general is None:
        features = feature_layer(made_for, **settings)
    else:
        features = general_features(None if _reads_rules(agent) else made_for, **settings)
    if features[0].shape != (agent.general or agent).features[0].shape:
        recorded = _recorded_features(agent) or "not recorded"
        found.append(f"network.features is {recorded} there and {wanted['features']} here")
    price = config.game.rules.prices[TRIANGLE]
    if agent.general is not None and not _reads_rules(agent) and made_for.prices[TRIANGLE] != price:
        found.append(f"its features count {made_for.prices[TRIANGLE]} triangles a square, and game.prices has {price}")
    return found
