"""One stored model on each runtime. Every engine takes calls from many threads, a core each."""

import os
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from radiosift.errors import InputError, missing_extra
from radiosift.models.card import FINDER, GRAPH, WEIGHTS, ModelCard
from radiosift.models.devices import ONNX_RUNTIME, OPENVINO, TORCH, Device, installed

Engine = Callable[[dict[str, np.ndarray]], list[np.ndarray]]
"""From a graph's inputs, by name, to its outputs."""

TORCH_NETWORKS = {FINDER: "finder:FinderNetwork", "continuum": "continuum:ContinuumNetwork"}
"""The class in `networks` for each architecture. Its `forward` names the graph's inputs."""

_EXTRAS = {OPENVINO: "openvino", TORCH: "train"}
# OpenVINO's model converter reports every import, and nothing here needs it.
_TELEMETRY_MODULES = ("openvino.tools.ovc", "openvino_telemetry")
# An NPU takes only fixed shapes, and each takes a while to compile.
_NPU_BATCH = 32


def start_engine(device: Device, folder: Path, card: ModelCard) -> Engine:
    if device.runtime == ONNX_RUNTIME:
        return _onnx_runtime(folder)
    if not installed(device.runtime):
        raise missing_extra(f"--device {device}", device.runtime, _EXTRAS[device.runtime])
    if device.runtime == OPENVINO:
        return _OpenVino(folder, device.unit.upper())
    return _torch(folder, card, device.unit)


def _onnx_runtime(folder: Path) -> Engine:
    # ONNX Runtime reads this once, on import; without it, it sends telemetry.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        folder / GRAPH, options, providers=["CPUExecutionProvider"]
    )
    return lambda inputs: session.run(None, inputs)


def import_openvino() -> ModuleType:
    hidden = [name for name in _TELEMETRY_MODULES if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        return import_module("openvino")
    finally:
        for name in hidden:
            del sys.modules[name]


class _OpenVino:
    """Compiled once for each thread, since a compiled model has a fixed number of streams."""

    def __init__(self, folder: Path, unit: str) -> None:
        self._core, self._graph, self._unit = import_openvino().Core(), folder / GRAPH, unit
        if unit != "CPU":
            found = self._core.available_devices
            if not any(unit in (name, f"{name}.0", name.partition(".")[0]) for name in found):
                raise InputError(
                    f"OpenVINO finds no {unit}, only {', '.join(found)}. Install its driver, "
                    "or leave out --device."
                )
        self._fixed, self._own = unit.startswith("NPU"), threading.local()
        # Left alone, OpenVINO drops to 16 bits wherever it can. An NPU has nothing else.
        self._settings: dict[str, Any] = {} if self._fixed else {"INFERENCE_PRECISION_HINT": "f32"}
        if unit == "CPU":
            self._settings |= {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}

    def __call__(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        if not self._fixed:
            return self._infer(inputs, None)
        count, parts = len(next(iter(inputs.values()))), []
        size = min(_NPU_BATCH, 1 << (count - 1).bit_length())
        for start in range(0, count, size):
            rows = np.minimum(np.arange(start, start + size), count - 1)
            batch = {name: values[rows] for name, values in inputs.items()}
            parts.append(self._infer(batch, tuple(each.shape for each in batch.values())))
        return [np.concatenate(output)[:count] for output in zip(*parts, strict=True)]

    def _infer(self, inputs: dict[str, np.ndarray], shapes: tuple | None) -> list[np.ndarray]:
        requests = vars(self._own)
        if (key := str(shapes)) not in requests:
            graph = self._core.read_model(self._graph)
            if shapes:
                graph.reshape(dict(zip(inputs, map(list, shapes), strict=True)))
            compiled = self._core.compile_model(graph, self._unit, self._settings)
            requests[key] = compiled.create_infer_request()
        return list(requests[key].infer(inputs, share_inputs=True).to_tuple())


def _torch(folder: Path, card: ModelCard, unit: str) -> Engine:
    import torch

    if card.architecture not in TORCH_NETWORKS:
        raise InputError(f"{card.name} does not run on PyTorch. Use --device cpu or openvino.")
    place = torch.device(unit)
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.mps.device_count()}
    if (place.index or 0) >= present[place.type]:
        raise InputError(
            f"PyTorch {torch.__version__} finds no {unit}. Install a build for that GPU, "
            "or leave out --device."
        )
    if not installed("safetensors"):
        raise missing_extra(f"--device {unit}", "safetensors", _EXTRAS[TORCH])
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    module, _, name = TORCH_NETWORKS[card.architecture].partition(":")
    network = getattr(import_module(f"radiosift.models.networks.{module}"), name)()
    try:
        network.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, RuntimeError, SafetensorError):
        raise InputError(f"{folder / WEIGHTS} is missing or damaged. Copy it again.") from None
    network.to(place).eval()

    def run(inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        torch.set_num_threads(1)
        with torch.inference_mode():
            outputs = network(**{name: torch.tensor(x, device=place) for name, x in inputs.items()})
        return [x.cpu().numpy() for x in (outputs if isinstance(outputs, tuple) else [outputs])]

    return run
