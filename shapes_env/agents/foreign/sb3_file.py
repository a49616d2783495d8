"""Reading the zip that a Stable-Baselines3 model saves. It holds pickles, so reading it runs its code."""

import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

from shapes_env.agents.foreign.fit import TABLES
from shapes_env.agents.foreign.normalization import Normalizer
from shapes_env.agents.foreign.sb3_policy import SB3Policy, has_spaces_of, sb3_policy
from shapes_env.agents.network.tensor_file import MAX_BYTES
from shapes_env.base.errors import InputError, explaining_missing_libraries

with explaining_missing_libraries():
    import torch
    from sb3_contrib.ars.policies import ARSPolicy
    from stable_baselines3.common.save_util import json_to_data
    from stable_baselines3.common.utils import ConstantSchedule

# The rest stays packed. Schedules, above all, are pickled functions that open under one Python version only.
_NEEDED = (
    "policy_class",
    "policy_kwargs",
    "observation_space",
    "action_space",
    "_last_obs",
    "_last_original_obs",
    "num_timesteps",
    "buffer_size",
)


def read_sb3(
    path: Path, sample: bool = False, illegal_action: str | None = None, vecnormalize: Normalizer = None
) -> SB3Policy:
    """Only the policy is built: `load` would also reseed the global generators and allocate a replay buffer."""
    try:
        with zipfile.ZipFile(path) as archive:
            if not {"data", "policy.pth"} <= set(archive.namelist()):
                raise InputError(f"{path} is not a Stable-Baselines3 model: it needs `data` and `policy.pth` inside.")
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES:,} bytes.")
            data = _unpickled(json.loads(archive.read("data")))
            with archive.open("policy.pth") as file:
                weights = torch.load(file, map_location="cpu", weights_only=True)
        network = _new_network(data)
        network.load_state_dict(weights)
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(f"{path} needs the module {error.name}. Install it, or add it to PYTHONPATH.") from None
    except Exception as error:  # a pickle can raise anything
        cause = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
        raise InputError(f"Cannot read {path} as a Stable-Baselines3 model. {cause}") from None
    if not any(has_spaces_of(network, table) for table in TABLES):
        vecnormalize = False  # the table will refuse its spaces, which says more than that its numbers are no counts
    return sb3_policy(str(path), network, data, sample, illegal_action, vecnormalize)


def _new_network(data: dict[str, Any]) -> Any:
    kind = data["policy_class"]
    learning_rate = [] if issubclass(kind, ARSPolicy) else [ConstantSchedule(0)]
    with torch.random.fork_rng(devices=[]):
        return kind(data["observation_space"], data["action_space"], *learning_rate, **data["policy_kwargs"])


def _unpickled(stored: dict[str, Any]) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Could not deserialize")  # SB3 would go on without the object
        return json_to_data(json.dumps({key: stored.get(key) for key in _NEEDED}))
