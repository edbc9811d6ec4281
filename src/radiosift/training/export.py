"""Turn a trained network into a stored model."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from safetensors.torch import save_file
from torch import nn

from radiosift.models import views
from radiosift.models.card import GRAPH, WEIGHTS


def export(network: nn.Module, folder: Path) -> None:
    """Write the ONNX graph, and the weights from which training can go on."""
    network = network.cpu().eval()
    save_file(network.state_dict(), folder / WEIGHTS)
    example = torch.zeros(2, views.CHANNELS, views.FEATURES), torch.zeros(2, len(views.CONTEXT))
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            example,
            input_names=["view", "context"],
            output_names=["answers"],
            dynamic_shapes=({0: batch}, {0: batch}),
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
