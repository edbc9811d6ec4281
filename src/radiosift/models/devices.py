"""The names of `--device`, and the choice that "auto" makes."""

import platform
import re
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from radiosift.errors import InputError

AUTO = "auto"
ONNX_RUNTIME, OPENVINO, TORCH = "onnxruntime", "openvino", "torch"

_SHORT = {"cpu": "onnxruntime:cpu", "cuda": "torch:cuda", "mps": "torch:mps"}
_UNITS = {
    ONNX_RUNTIME: r"cpu",
    OPENVINO: r"cpu|[gn]pu(\.\d{1,4})?",
    TORCH: r"cpu|mps|cuda(:\d{1,2})?",
}


@dataclass(frozen=True)
class Device:
    """A runtime, and the processor that it uses, under the runtime's own name for it."""

    runtime: str
    unit: str = "cpu"

    def __str__(self) -> str:
        return f"{self.runtime}:{self.unit}"


def parse_devices(text: str | None) -> list[Device]:
    """Empty for None and "auto"."""
    if text is None or text.strip().lower() == AUTO:
        return []
    devices = []
    for name in text.lower().split(","):
        first, colon, rest = name.strip().partition(":")
        runtime, _, unit = (_SHORT.get(first, first) + colon + rest).partition(":")
        if runtime not in _UNITS or not re.fullmatch(_UNITS[runtime], unit or "cpu"):
            raise InputError(
                f"There is no --device {name.strip()!r}. Use auto, cpu, openvino, openvino:gpu, "
                "openvino:npu, cuda, cuda:1 or mps, or a list such as cuda:0,cuda:1."
            )
        devices.append(Device(runtime, unit or "cpu"))
    return list(dict.fromkeys(devices))


def installed(runtime: str) -> bool:
    return find_spec(runtime) is not None


def gpus() -> list[Device]:
    """Those that PyTorch can use. It takes seconds to import, so first look for a driver."""
    apple = sys.platform == "darwin" and platform.machine() == "arm64"
    if not (apple or Path("/dev/nvidiactl").exists()) or not installed(TORCH):
        return []
    import torch

    if apple:
        return [Device(TORCH, "mps")] * torch.backends.mps.is_available()
    return [Device(TORCH, f"cuda:{number}") for number in range(torch.cuda.device_count())]
