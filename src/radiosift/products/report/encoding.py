"""Arrays as compact JSON."""

import base64
from typing import Any

import numpy as np


def pack(values: np.ndarray) -> dict[str, Any]:
    """A byte for each value: 0 is missing, and 1 to 255 span `low` to `high`."""
    known = np.isfinite(values)
    present = values[known]
    low, high = (float(present.min()), float(present.max())) if len(present) else (0.0, 0.0)
    codes = np.zeros(values.shape, np.uint8)
    codes[known] = (present - low) * (254 / (high - low) if high > low else 0) + 1.5
    return {
        "shape": values.shape,
        "low": float(f"{low:.9g}"),
        "high": float(f"{high:.9g}"),
        "bytes": as_text(codes.tobytes()),
    }


def as_text(content: bytes) -> str:
    return base64.b64encode(content).decode()


def listed(values: np.ndarray, digits: int = 6) -> list[Any]:
    """Numbers to so many significant digits, and None where JSON has no spelling for them."""
    if values.dtype.kind != "f":
        return list(values.tolist())
    return [
        float(f"{value:.{digits}g}") if known else None
        for value, known in zip(values.tolist(), np.isfinite(values).tolist(), strict=True)
    ]
