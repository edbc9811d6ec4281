"""The training loop: checkpoints, resuming, and keeping the best weights."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from radiosift.core.reliability import Calibration
from radiosift.training.optimiser import Muon

History = list[tuple[int, float, float]]
"""The step, training loss and validation loss of each check."""

_PATIENCE = 8
_SMALLEST_MUON_SIDE = 60
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
_SETTLING_BATCHES = 10


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How a job is optimised.

    Attributes
    ----------
    checks : int
        How often to validate and save.
    keep_best : bool
        Stop early and end with the weights that validated best, rather than with the last.
    muon_kernels : bool
        Give convolutions to Muon, as well as large dense layers. Adam has the rest.
    short_floats : bool
        Multiply matrices in 16 bits where the processor can, which almost halves a step.
    """

    warm_up_steps: int = 100
    checks: int = 28
    weight_decay: float = 0.1
    momentum: float = 0.95
    keep_best: bool = True
    muon_kernels: bool = False
    short_floats: bool = False


@dataclass(frozen=True, kw_only=True)
class Job:
    """A network, and how to judge it. `inputs` has the shape of one example of each input."""

    network: nn.Module
    inputs: dict[str, tuple[int, ...]]
    learning_rate: float
    batch_loss: Callable[[np.random.Generator], Tensor]
    validation_loss: Callable[[], float]
    test: Callable[[], dict[str, float]]
    calibrate: Callable[[], Calibration | None] = lambda: None
    schedule: Schedule = Schedule()


def fit(job: Job, steps: int, checkpoint: Path, report: Callable[[int], None]) -> History:
    """Train in place, continuing from `checkpoint` if it exists."""
    usual = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium" if job.schedule.short_floats else usual)
    try:
        return _fit(job, steps, checkpoint, report)
    finally:
        torch.set_float32_matmul_precision(usual)


def _fit(job: Job, steps: int, checkpoint: Path, report: Callable[[int], None]) -> History:
    network, schedule = job.network, job.schedule
    optimisers = _optimisers(network, job.learning_rate, schedule)
    history, best = _resume(checkpoint, network, optimisers) if checkpoint.exists() else ([], {})
    losses = []
    for step in range(history[-1][0] if history else 0, steps):
        if history and kept_check(job, history) in history[:-_PATIENCE]:
            break
        network.train().zero_grad()
        torch.manual_seed(step)
        loss = job.batch_loss(np.random.default_rng(step))
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 10.0)
        rate = job.learning_rate * min((step + 1) / schedule.warm_up_steps, 1 - step / steps)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            optimiser.step()
        losses.append(loss.item())
        if (step + 1) % -(-steps // schedule.checks) == 0 or step + 1 == steps:
            if step + 1 == steps:
                _settle_batch_norm(job)
            network.eval()
            with torch.no_grad():
                score = job.validation_loss()
            if not schedule.keep_best or all(score < earlier for _, _, earlier in history):
                best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
            history.append((step + 1, float(np.mean(losses)), score))
            losses.clear()
            _save(checkpoint, network, best, optimisers, history)
        report(step + 1)
    network.eval().load_state_dict(best)
    return history


def kept_check(job: Job, history: History) -> tuple[int, float, float]:
    return min(history, key=lambda check: check[2]) if job.schedule.keep_best else history[-1]


def packed(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """safetensors refuses the channels-last layout, in which convolutions train fastest."""
    return {name: tensor.contiguous() for name, tensor in tensors.items()}


@torch.no_grad()
def _settle_batch_norm(job: Job) -> None:
    """Running means lag behind the weights, which can cost a short training 20 points."""
    layers = [each for each in job.network.modules() if isinstance(each, _BATCH_NORMS)]
    for count in range(1, _SETTLING_BATCHES + 1) if layers else ():
        for layer in layers:
            layer.momentum = 1 / count
        job.batch_loss(np.random.default_rng([count, 1]))


def _optimisers(network: nn.Module, rate: float, schedule: Schedule) -> list[torch.optim.Optimizer]:
    large: list[Tensor] = []
    small: list[Tensor] = []
    for each in network.parameters():
        is_large = each.ndim == 2 and min(each.shape) >= _SMALLEST_MUON_SIDE
        is_kernel = schedule.muon_kernels and each.ndim >= 4
        if each.requires_grad:
            (large if is_large or is_kernel else small).append(each)
    muon = [Muon(large, rate, schedule.weight_decay, schedule.momentum)] if large else []
    return [*muon, torch.optim.Adam(small, rate, betas=(0.9, 0.98))]


def _save(
    path: Path,
    network: nn.Module,
    best: dict[str, Tensor],
    optimisers: list[torch.optim.Optimizer],
    history: History,
) -> None:
    tensors = {f"last/{name}": value for name, value in network.state_dict().items()}
    tensors |= {f"best/{name}": value for name, value in best.items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser{number}/{index}/{name}": value for name, value in state.items()}
    partial = path.with_suffix(".partial")
    save_file(packed(tensors), partial, {"history": json.dumps(history)})
    partial.replace(path)


def _resume(
    path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer]
) -> tuple[History, dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = {}
    with safe_open(path, "pt") as saved:
        history = [tuple(row) for row in json.loads(saved.metadata()["history"])]
        for key in saved.keys():  # noqa: SIM118 - not a dictionary
            group, _, name = key.rpartition("/")
            groups.setdefault(group, {})[name] = saved.get_tensor(key)
    network.load_state_dict(groups["last"])
    for number, optimiser in enumerate(optimisers):
        count = len(optimiser.param_groups[0]["params"])
        state = {index: groups.get(f"optimiser{number}/{index}", {}) for index in range(count)}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return history, groups["best"]
