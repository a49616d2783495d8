"""What can be checked of training on an accelerator without having one."""

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode

from shapes_training import load_config
from shapes_training.algorithms.ppo import PPOLearner
from shapes_training.networks.soap import Soap
from shapes_training.networks.torch_state import torch_for_training


class WhatMpsLacks(TorchFunctionMode):
    """Notes the devices on which decompositions run, and on which float64 appears."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        if function in (torch.linalg.eigh, torch.linalg.qr):
            self.seen.add((function, arguments[0].device.type))
        if getattr(result, "dtype", None) == torch.float64:
            self.seen.add((torch.float64, result.device.type))
        return result


def test_soap_leaves_what_mps_lacks_to_the_cpu():
    # Fake tensors have no numbers, so any device but the CPU can stand in for MPS.
    with FakeTensorMode(), WhatMpsLacks() as calls:
        weight = torch.empty(4, 3, device="meta")
        weight.grad = torch.empty(4, 3, device="meta")
        optimizer = Soap([weight], lr=0.1)
        optimizer.step()
        optimizer.state[weight]["step"] = torch.tensor(29.0)  # the next one turns the bases
        optimizer.step()
    assert calls.seen == {(torch.linalg.eigh, "cpu"), (torch.linalg.qr, "cpu"), (torch.float64, "cpu")}


def test_a_run_on_the_cpu_reseeds_no_gpu(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    config = load_config("smoke", {"league.opponents": "self", "ppo": {"n_envs": 8, "n_steps": 2, "batch_size": 16}})
    with torch_for_training(1):
        PPOLearner(config, lambda _: {}, None).update()
        assert seeds == []
        torch.manual_seed(5)
    assert seeds == [5]
