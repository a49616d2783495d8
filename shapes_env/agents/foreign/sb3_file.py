"""Reading the zip that a Stable-Baselines3 model saves."""

import base64
import json
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

from shapes_env.base.errors import InputError, explaining_missing_libraries
from shapes_env.base.tensor_file import MAX_BYTES
from shapes_env.game.policies import Policy

with explaining_missing_libraries():
    import torch
    from sb3_contrib.ars.policies import ARSPolicy
    from stable_baselines3.common.utils import ConstantSchedule

    from shapes_env.agents.foreign.normalization import Normalizer, read_normalizer
    from shapes_env.agents.foreign.pickles import UntrustedError, reading, unpickle
    from shapes_env.agents.foreign.sb3_policy import sb3_policy
    from shapes_env.agents.foreign.sb3_source import Source
    from shapes_env.agents.foreign.torch_policy import safe_after_fork

# The rest stays packed. Schedules, above all, are pickled functions.
_NEEDED = (
    "policy_class",
    "policy_kwargs",
    "observation_space",
    "action_space",
    "_last_obs",
    "_last_original_obs",
    "num_timesteps",
)


def read_sb3(
    path: Path,
    spec: str,
    sample: bool = False,
    illegal_action: str | None = None,
    vecnormalize: Normalizer = None,
    trust: bool = False,
) -> Policy:
    """Only the policy is built: `load` would also reseed the global generators and allocate a replay buffer."""
    with safe_after_fork(), reading(path, "a Stable-Baselines3 model", spec), zipfile.ZipFile(path) as archive:
        if not {"data", "policy.pth"} <= set(archive.namelist()):
            raise InputError(f"{path} is not a Stable-Baselines3 model: it needs `data` and `policy.pth` inside.")
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES:,} bytes.")
        stored = json.loads(archive.read("data"))
        saved = {key: _unpacked(stored.get(key), trust) for key in _NEEDED}
        tensors = {name: _tensors(archive, name, trust) for name in archive.namelist() if name.endswith(".pth")}
        source = Source(str(path), spec, _network(saved, tensors["policy.pth"]), saved)
        return sb3_policy(source, sample, illegal_action, read_normalizer(vecnormalize, spec, trust))


def _unpacked(value: Any, trust: bool) -> Any:
    if isinstance(value, dict) and ":serialized:" in value:
        return unpickle(base64.b64decode(value[":serialized:"]), trust)
    return value


def _tensors(archive: zipfile.ZipFile, name: str, trust: bool) -> Any:
    try:
        with archive.open(name) as file:
            return torch.load(file, map_location="cpu", weights_only=not trust)
    except pickle.UnpicklingError as error:
        if trust:
            raise
        found = re.search(r"GLOBAL (\S+)", str(error))
        raise UntrustedError(f"{found[1] if found else 'more than tensors'} in {name}") from None


def _network(saved: dict[str, Any], weights: dict[str, torch.Tensor]) -> Any:
    kind = saved["policy_class"]
    learning_rate = [] if issubclass(kind, ARSPolicy) else [ConstantSchedule(0)]
    with torch.random.fork_rng(devices=[]):
        network = kind(saved["observation_space"], saved["action_space"], *learning_rate, **saved["policy_kwargs"])
    # `torch.compile` puts this before the names of the weights.
    network.load_state_dict({name.replace("_orig_mod.", ""): tensor for name, tensor in weights.items()})
    return network
