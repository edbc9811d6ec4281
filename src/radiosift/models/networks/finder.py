"""The network that judges and measures one candidate."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from radiosift.models import line_layout as layout

_FIRST_WIDTH = 64
# Per stage, how many neighbouring channels are merged and how many features they then have.
_STAGES = ((3, 96), (2, 128), (2, 160))
_TRUNK_WIDTH = 256
_TRUNK_BLOCKS = 3
_CONTEXT_WIDTH = 48
# Brings outputs of order 1 to the size of each estimate.
_ESTIMATE_UNITS = {"x": 2.0, "y": 2.0, "z": 4.0}
_ESTIMATE_ORIGINS = {"log_flux": 3.3, "log_w20": 2.4, "log_w50": 2.1, "inclination": 1.0}


def _linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain / inputs**0.5)
    nn.init.zeros_(layer.bias)
    return layer


class _Stage(nn.Module):
    """Merge channels linearly, which keeps a matched filter possible, then correct the result."""

    def __init__(self, merged: int, inputs: int, width: int) -> None:
        super().__init__()
        self.merge = _linear(merged * inputs, width)
        self.context = _linear(_CONTEXT_WIDTH, width, 0.3)
        self.mix = _linear(3 * width, width)
        self.correct = _linear(width, width, 0.3)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        x = self.merge(x.reshape(x.shape[0], -1, self.merge.in_features))
        padded = functional.pad(x, (0, 0, 1, 1))
        # A convolution of three taps, as one matrix product: both runtimes are fastest at those.
        mixed = self.mix(torch.cat([padded[:, :-2], x, padded[:, 2:]], dim=2))
        return x + self.correct(functional.relu(mixed + self.context(context)[:, None]))


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(_TRUNK_WIDTH)
        self.inner = _linear(_TRUNK_WIDTH, _TRUNK_WIDTH)
        self.outer = _linear(_TRUNK_WIDTH, _TRUNK_WIDTH, 0.5)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.outer(functional.silu(self.inner(self.norm(x))))


class FinderNetwork(nn.Module):
    """Views (n, CHANNELS, FEATURES) and context (n, len(CONTEXT)) to (n, population, OUTPUTS).

    The candidate is in the middle of its view, so the sky needs no convolution: each channel's
    pixels are projected onto learned patterns, weighted by what the context says of the noise.
    """

    unit: Tensor
    origin: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.context = nn.Sequential(
            _linear(len(layout.CONTEXT), _CONTEXT_WIDTH),
            nn.SiLU(),
            _linear(_CONTEXT_WIDTH, _CONTEXT_WIDTH),
        )
        self.project = _linear(layout.FEATURES, _FIRST_WIDTH, 0.5)
        self.weigh = _linear(_CONTEXT_WIDTH, _FIRST_WIDTH, 0.1)
        self.stages = nn.ModuleList()
        width, length = _FIRST_WIDTH, layout.CHANNELS
        for merged, wider in _STAGES:
            self.stages.append(_Stage(merged, width, wider))
            width, length = wider, length // merged
        self.gather = _linear(width * length + _CONTEXT_WIDTH, _TRUNK_WIDTH)
        self.trunk = nn.Sequential(*(_Block() for _ in range(_TRUNK_BLOCKS)))
        self.head = _linear(_TRUNK_WIDTH, len(layout.POPULATIONS) * layout.OUTPUTS, 0.05)
        unit, origin = torch.ones(layout.OUTPUTS), torch.zeros(layout.OUTPUTS)
        unit[layout.LOGIT] = unit[layout.KINEMATIC] = unit[layout.ELONGATION] = 3.0
        for number, name in enumerate(layout.ESTIMATES):
            unit[layout.MEDIANS.start + number] = _ESTIMATE_UNITS.get(name, 0.5)
            origin[layout.MEDIANS.start + number] = _ESTIMATE_ORIGINS.get(name, 0.0)
        origin[layout.SCALES] = torch.log(unit[layout.MEDIANS])
        self.register_buffer("unit", unit)
        self.register_buffer("origin", origin)
        self.register_load_state_dict_pre_hook(_take_stored_head)

    def add_populations(self) -> None:
        """Start the answer for each population as a copy of the one that version 1 has."""
        copies = len(layout.POPULATIONS) * layout.OUTPUTS // self.head.out_features
        state = self.state_dict()
        for name in ("head.weight", "head.bias"):
            state[name] = torch.cat([state[name]] * copies)
        self.load_state_dict(state)

    def forward(self, view: Tensor, context: Tensor) -> Tensor:
        context = self.context(context)
        x = self.project(view) * (1 + self.weigh(context))[:, None]
        for stage in self.stages:
            x = stage(x, context)
        x = self.trunk(self.gather(torch.cat([x.flatten(1), context], dim=1)))
        return self.head(x).unflatten(1, (-1, layout.OUTPUTS)) * self.unit + self.origin


def _take_stored_head(network: FinderNetwork, state: dict[str, Tensor], *_: object) -> None:
    """Stored weights may answer for another number of populations."""
    if "head.bias" in state and len(state["head.bias"]) != network.head.out_features:
        network.head = nn.Linear(_TRUNK_WIDTH, len(state["head.bias"]), device=network.unit.device)
