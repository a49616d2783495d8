"""Torch's and NumPy's process-wide settings and generators, which training borrows."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from shapes_env.base.errors import InputError


@contextmanager
def torch_for_training(threads: int, device: str = "cpu") -> Iterator[None]:
    """Set what training needs, and give the caller's settings and generators back afterwards."""
    try:  # SB3 would fall back to the CPU without a word
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"device: {device!r} cannot be used here: {str(error).splitlines()[0]:.120}") from None
    target = torch.device(device)
    usual_threads, usual_state = torch.get_num_threads(), np.random.get_state()  # noqa: NPY002
    torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng([] if target.type == "cpu" else [target], device_type=target.type):
            yield
    finally:
        torch.set_num_threads(usual_threads)
        np.random.set_state(usual_state)  # noqa: NPY002


def seed_globals(seed: np.random.SeedSequence, device: str) -> None:
    """Seed the generators that Stable-Baselines3 draws from."""
    numpy_seed, torch_seed = seed.generate_state(2)
    np.random.seed(numpy_seed)  # noqa: NPY002
    # `torch.manual_seed` would also reseed every GPU that the run does not use.
    torch.default_generator.manual_seed(int(torch_seed))
    if (target := torch.device(device)).type != "cpu":
        seeded = torch.Generator(target).manual_seed(int(torch_seed))
        getattr(torch, target.type).set_rng_state(seeded.get_state(), target)
