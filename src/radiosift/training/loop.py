"""The training loop: checkpoints, resuming, and keeping the best weights."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from radiosift.training.examples import Examples
from radiosift.training.optimiser import Muon

Loss = Callable[[nn.Module, Examples, np.random.Generator], Tensor]

BATCH = 512

_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 100
_CHECK_EVERY = 500
_SMALLEST_MUON_SIDE = 60


def fit(
    network: nn.Module,
    loss: Loss,
    training: Examples,
    validation: Examples,
    steps: int,
    checkpoint: Path,
    report: Callable[[int, float, float], None],
) -> list[tuple[int, float, float]]:
    """Train in place, continuing from `checkpoint` if it exists.

    The network ends with the weights that did best on `validation`. Returns, and passes to
    `report` as they come, the (step, training loss, validation loss) of each check.
    """
    optimisers = _optimisers(network)
    history, best = _resume(checkpoint, network, optimisers) if checkpoint.exists() else ([], {})
    losses = []
    for step in range(history[-1][0] if history else 0, steps):
        rng = np.random.default_rng(step)
        value = loss(network, training[rng.integers(len(training), size=BATCH)], rng)
        network.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 10.0)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = _LEARNING_RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
            optimiser.step()
        losses.append(value.item())
        if (step + 1) % _CHECK_EVERY == 0 or step + 1 == steps:
            score = _mean_loss(network, loss, validation)
            if all(score < earlier for _, _, earlier in history):
                best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
            history.append((step + 1, float(np.mean(losses)), score))
            losses.clear()
            _save(checkpoint, network, best, optimisers, history)
            report(*history[-1])
    network.load_state_dict(best)
    return history


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    large: list[Tensor] = []
    small: list[Tensor] = []
    for each in network.parameters():
        is_large = each.ndim == 2 and min(each.shape) >= _SMALLEST_MUON_SIDE
        (large if is_large else small).append(each)
    return [
        Muon(large, _LEARNING_RATE, _WEIGHT_DECAY),
        torch.optim.Adam(small, _LEARNING_RATE, betas=(0.9, 0.98)),
    ]


@torch.no_grad()
def _mean_loss(network: nn.Module, loss: Loss, examples: Examples) -> float:
    rng = np.random.default_rng(0)
    batches = [examples[start : start + BATCH] for start in range(0, len(examples), BATCH)]
    return sum(loss(network, batch, rng).item() * len(batch) for batch in batches) / len(examples)


def _save(
    path: Path,
    network: nn.Module,
    best: dict[str, Tensor],
    optimisers: list[torch.optim.Optimizer],
    history: list[tuple[int, float, float]],
) -> None:
    tensors = {f"last/{name}": value for name, value in network.state_dict().items()}
    tensors |= {f"best/{name}": value for name, value in best.items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser{number}/{index}/{name}": value for name, value in state.items()}
    partial = path.with_suffix(".partial")
    save_file(tensors, partial, {"history": json.dumps(history)})
    partial.replace(path)


def _resume(
    path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer]
) -> tuple[list[tuple[int, float, float]], dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = {}
    with safe_open(path, "pt") as saved:
        history = [tuple(row) for row in json.loads(saved.metadata()["history"])]
        for key in saved.keys():  # noqa: SIM118 - not a dictionary
            group, _, name = key.rpartition("/")
            groups.setdefault(group, {})[name] = saved.get_tensor(key)
    network.load_state_dict(groups["last"])
    for number, optimiser in enumerate(optimisers):
        count = len(optimiser.param_groups[0]["params"])
        state = {index: groups[f"optimiser{number}/{index}"] for index in range(count)}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return history, groups["best"]
