"""Run a stored model, on one device or on several that are fed from one queue."""

import os
import queue
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from radiosift.core.reliability import Calibration
from radiosift.core.threads import available_cores
from radiosift.errors import InputError
from radiosift.models.card import SHIPPED, ModelCard, locate
from radiosift.models.devices import ONNX_RUNTIME, OPENVINO, Device, gpus, installed, parse_devices
from radiosift.models.engines import TORCH_NETWORKS, Engine, start_engine
from radiosift.models.line_layout import OUTPUTS, Symmetry

_CPU_BATCH, _ACCELERATOR_BATCH = 16, 256
# One call copies its data while the other computes.
_CALLS_PER_ACCELERATOR = 2
# Of the largest answer. Sixteen-bit arithmetic is well inside this, and a wrong network is not.
_TOLERANCE = 0.02


class Model:
    """Each call uses one core or one accelerator, and calls may come from many threads.

    Parameters
    ----------
    device : str, optional
        As `--device`. Nothing is loaded until the first call, or `start`.
    long_job : bool
        Whether there is enough work to repay starting a faster runtime, if the choice is "auto".
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        device: str | None = None,
        long_job: bool = False,
    ) -> None:
        self._folder, self._device, self._long_job = locate(folder).resolve(), device, long_job
        self.card = ModelCard.read(locate(folder))
        self.devices = parse_devices(device)
        """Empty, for "auto", until the model is started."""
        self.notes: list[str] = []
        """Which devices of an automatic choice could not be used."""
        self._engines: dict[Device, Engine] = {}
        self._unchecked: set[Device] = set()
        self._idle: queue.SimpleQueue[Device] = queue.SimpleQueue()
        self._starting = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine may have installed radiosift somewhere else.
        folder = self._folder.name if self._folder.parent == SHIPPED.resolve() else self._folder
        return _loaded, (folder, self.card.sha256, self._device, self._long_job)

    def start(self) -> None:
        """Load the runtimes now; an InputError says if a device is not there."""
        with self._starting:
            if self._engines:
                return
            self.devices = self.devices or self._fastest()
            engines = {each: self._engine(each) for each in list(self.devices)}
            self._unchecked = {each for each in engines if each != Device(ONNX_RUNTIME)}
            for turn in range(max(available_cores(), _CALLS_PER_ACCELERATOR)):
                for each in engines:
                    if each.unit == "cpu" or turn < _CALLS_PER_ACCELERATOR:
                        self._idle.put(each)
            self._engines = engines

    def _engine(self, device: Device) -> Engine:
        try:
            return start_engine(device, self._folder, self.card)
        except Exception as error:  # Drivers raise many kinds.
            return self._instead_of(device, error)

    def _instead_of(self, device: Device, error: Exception) -> Engine:
        """Fall back to the CPU, unless the user chose this device."""
        chosen = bool(parse_devices(self._device))
        if device == Device(ONNX_RUNTIME) or (chosen and isinstance(error, InputError)):
            raise error
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        if chosen:
            raise InputError(f"{device} cannot be used ({cause}). Use --device cpu.") from None
        if device in self.devices:
            self.notes.append(f"{device} could not be used ({cause}), so the CPU did its work.")
        spare = Device(ONNX_RUNTIME)
        self.devices = list(
            dict.fromkeys(spare if each == device else each for each in self.devices)
        )
        return start_engine(spare, self._folder, self.card)

    def _fastest(self) -> list[Device]:
        if self._long_job and self.card.architecture in TORCH_NETWORKS and (found := gpus()):
            return found
        return [Device(OPENVINO if self._long_job and installed(OPENVINO) else ONNX_RUNTIME)]

    @property
    def on_cpu(self) -> bool:
        self.start()
        return all(each.unit == "cpu" for each in self.devices)

    @property
    def batch(self) -> int:
        """How many small examples to give at once."""
        return _CPU_BATCH if self.on_cpu else _ACCELERATOR_BATCH

    def __call__(
        self, view: np.ndarray, context: np.ndarray, symmetry: Symmetry | None = None
    ) -> np.ndarray:
        """Answers, shape (n, population, OUTPUTS). A symmetry transforms what the network sees."""
        if symmetry is not None:
            return self(symmetry.views(view), symmetry.context(context)) @ symmetry.answers.T
        return self.run(view=view, context=context).reshape(len(view), -1, OUTPUTS)

    def run(self, **inputs: np.ndarray) -> np.ndarray:
        """The graph's first output."""
        return self.outputs(**inputs)[0]

    def outputs(self, **inputs: np.ndarray) -> list[np.ndarray]:
        """All the graph's outputs, from whichever device is free first."""
        self.start()
        device = self._idle.get()
        try:
            outputs = self._engines[device](inputs)
            if device in self._unchecked:
                self._check(device, inputs, outputs)
                self._unchecked.discard(device)
        except Exception as error:  # A GPU may be full, or lack the kernels, and say so only now.
            with self._starting:
                self._engines[device] = self._instead_of(device, error)
            outputs = self._engines[device](inputs)
        finally:
            self._idle.put(device)
        return outputs

    def _check(
        self, device: Device, inputs: dict[str, np.ndarray], outputs: list[np.ndarray]
    ) -> None:
        """A faulty driver, or weights that are not the graph's, must not become a catalogue."""
        reference = start_engine(Device(ONNX_RUNTIME), self._folder, self.card)
        expected = reference({name: values[:1] for name, values in inputs.items()})
        for found, wanted in zip(outputs, expected, strict=True):
            most = _TOLERANCE * np.abs(np.nan_to_num(wanted)).max(initial=1)
            if not np.allclose(found[:1], wanted, rtol=0, atol=most, equal_nan=True):
                raise InputError(
                    f"{self.card.name} gives wrong answers on {device}. Use --device cpu."
                )

    @property
    def calibration(self) -> Calibration:
        if self.card.calibration is None:
            raise InputError(f"{self.card.name} is a gfinder baseline, which can only list peaks.")
        return self.card.calibration


@lru_cache(4)
def _loaded(folder: str | Path, sha256: str, device: str | None, long_job: bool) -> Model:
    """A worker process loads each model once."""
    model = Model(SHIPPED / folder, device, long_job)
    if model.card.sha256 != sha256:
        raise InputError(f"A Dask worker has another model in {folder}. Copy it there again.")
    return model
