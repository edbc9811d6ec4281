"""Run a stored model."""

import os

import numpy as np

from radiosift.errors import InputError
from radiosift.models.card import GRAPH, Calibration, ModelCard, locate
from radiosift.models.views import Symmetry


class Model:
    """A finder on ONNX Runtime. Each call uses one core, and calls may come from many threads."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        folder = locate(folder)
        self.card = ModelCard.read(folder)
        # ONNX Runtime reads this once, on import; without it, it sends telemetry.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            folder / GRAPH, options, providers=["CPUExecutionProvider"]
        )

    def __call__(
        self, view: np.ndarray, context: np.ndarray, symmetry: Symmetry | None = None
    ) -> np.ndarray:
        """Answers, shape (n, OUTPUTS). With a symmetry, the network sees the views transformed."""
        if symmetry is not None:
            return self(symmetry.views(view), symmetry.context(context)) @ symmetry.answers.T
        return self.run(view=view, context=context)

    def run(self, **inputs: np.ndarray) -> np.ndarray:
        return self._session.run(None, inputs)[0]

    @property
    def calibration(self) -> Calibration:
        if self.card.calibration is None:
            raise InputError(f"{self.card.name} is a gfinder baseline, which can only list peaks.")
        return self.card.calibration
