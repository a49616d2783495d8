"""Unpickling what Stable-Baselines3 wrote, through an allow-list. A plain pickle may call any function."""

import io
import pickle
import pickletools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn, optim

from shapes_env.agents.foreign.fit import how_to_add
from shapes_env.base.errors import InputError

_NAMES = {
    r"builtins": ("set", "frozenset"),
    r"collections": ("OrderedDict",),
    r"numpy": ("dtype", "ndarray"),
    r"numpy\._?core\.(multiarray|numeric)": ("_reconstruct", "scalar", "_frombuffer"),
    # A space that was seeded or sampled holds a generator.
    r"numpy\.random\._pickle": ("__generator_ctor", "__bit_generator_ctor"),
    r"numpy\.random\._pcg64": ("PCG64",),
    r"numpy\.random\.bit_generator": ("SeedSequence", "__pyx_unpickle_SeedSequence"),
    r"stable_baselines3\.common\.running_mean_std": ("RunningMeanStd",),
    r"stable_baselines3\.common\.vec_env\.vec_normalize": ("VecNormalize",),
    r"shapes_env\.rule_options": ("Rules",),
    r"shapes_env\.game\.mix": ("GameMix",),
    r"shapes_training\.config\.settings": ("NetworkConfig", "FeaturesConfig"),
}
"""By module, what may be loaded."""

_NETWORK_PARTS = (BasePolicy, BaseFeaturesExtractor, optim.Optimizer)
_SUBCLASSES: dict[str, tuple[type, ...]] = {
    r"gymnasium\.spaces\.\w+": (spaces.Space,),
    r"torch\.nn\.modules\.(activation|linear)": (nn.Module,),
    r"torch\.optim\.\w+": (optim.Optimizer,),
    r"(stable_baselines3|sb3_contrib)\.[\w.]*(policies|torch_layers|rmsprop_tf_like)": _NETWORK_PARTS,
    r"shapes_training\.(policy|sb3\.\w+|networks\.\w+)": _NETWORK_PARTS,
}
"""By module, the classes whose subclasses may be loaded."""


class UntrustedError(Exception):
    """Its text is the name of what is not on the list."""


@contextmanager
def reading(path: Path, kind: str, spec: str | None) -> Iterator[None]:
    """Turn whatever goes wrong with a file of pickles into a refusal."""
    try:
        yield
    except InputError:
        raise
    except UntrustedError as error:
        raise InputError(
            f"{path} holds {' '.join(str(error).split()):.200}, which could run any code. "
            f"If you trust the file, {how_to_add(spec, trust=True)} to load it."
        ) from None
    except ModuleNotFoundError as error:
        raise InputError(f"{path} needs the module {error.name}. Install it, or add it to PYTHONPATH.") from None
    except Exception as error:  # a pickle can raise anything
        cause = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
        raise InputError(f"Cannot read {path} as {kind}. {cause}") from None


def unpickle(content: bytes, trust: bool) -> Any:
    if trust:
        return pickle.loads(content)
    try:
        return _Unpickler(io.BytesIO(content)).load()
    except UntrustedError as error:
        if not str(error).endswith("._make_skeleton_class"):
            raise
    # cloudpickle stores a script's own class whole: this function's name, that of the metaclass, and then its own.
    texts = [argument for _, argument, _ in pickletools.genops(content) if isinstance(argument, str)]
    raise UntrustedError(f"the class {texts[texts.index('_make_skeleton_class') + 3]}")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if any(name in names for pattern, names in _NAMES.items() if re.fullmatch(pattern, module)):
            return super().find_class(module, name)
        for pattern, bases in _SUBCLASSES.items():
            if re.fullmatch(pattern, module) and name.isidentifier():  # a dotted name could lead anywhere
                found = super().find_class(module, name)
                if isinstance(found, type) and issubclass(found, bases):
                    return found
        raise UntrustedError(f"{module}.{name}")
