"""Turn a trained network into a stored model."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from matplotlib.figure import Figure
from safetensors.torch import save
from torch import nn

from radiosift.models.card import GRAPH, WEIGHTS
from radiosift.training.loop import History, packed


def export(network: nn.Module, inputs: dict[str, tuple[int, ...]], folder: Path) -> None:
    """Write the ONNX graph, and the weights from which training can go on."""
    network = network.cpu().eval()
    (folder / WEIGHTS).write_bytes(save(packed(network.state_dict())))
    example = tuple(torch.zeros(2, *shape) for shape in inputs.values())
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            example,
            input_names=list(inputs),
            output_names=["answers"],
            dynamic_shapes=tuple({0: batch} for _ in inputs),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's source file and stack, which would publish local paths.
    graph = model.graph
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        del part.metadata_props[:]
    onnx.save(model, folder / GRAPH)


def plot_losses(history: History, kept_step: int, folder: Path) -> None:
    steps, training, validation = zip(*history, strict=True)
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(steps, training, ".-", label="training")
    axes.plot(steps, validation, ".-", label="validation")
    axes.axvline(kept_step, color="0.6", ls=":", label="kept")
    axes.set(xlabel="Step", ylabel="Loss")
    axes.legend()
    figure.savefig(folder / "loss.png", dpi=100)
