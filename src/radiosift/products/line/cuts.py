"""Position-velocity cuts."""

import numpy as np

from radiosift.products.line.cutouts import SourceCutout


class Cuts:
    """The cuts through the source whose tiles are being read."""

    def __init__(self) -> None:
        self._unfinished: dict[str, np.ndarray] = {}

    def add(
        self, name: str, values: np.ndarray, cutout: SourceCutout, step_xy: np.ndarray
    ) -> np.ndarray | None:
        """Sample along a line through the source's centre, and give the cut after the last tile.

        `values` has the shape of the data of `cutout.around`, or else of `cutout`. A cut has shape
        (channel, offset), with the centre in the middle column and NaN off the source's window.
        """
        (first, end), (own, own_end), (corner, _) = (
            np.array([(part.start, part.stop) for part in window[:0:-1]]).T
            for window in (cutout.whole, cutout.window, (cutout.around or cutout).window)
        )
        reach = int(max(end - first) / 2 / np.hypot(*step_xy))
        places = cutout.source.line.xyz[:2] + np.arange(-reach, reach + 1)[:, None] * step_xy
        inside = ((places >= first - 0.5) & (places <= end - 0.5)).all(axis=1)
        places = np.clip(places, first, end - 1)
        inside &= ((places >= own) & (places < own_end)).all(axis=1)
        if name not in self._unfinished:
            self._unfinished[name] = np.full((len(values), len(places)), np.nan, np.float32)
        places = places[inside] - corner
        (x0, y0), (x1, y1) = np.floor(places).astype(int).T, np.ceil(places).astype(int).T
        dx, dy = (places % 1).T
        below, above = (values[:, y, x0] * (1 - dx) + values[:, y, x1] * dx for y in (y0, y1))
        self._unfinished[name][:, inside] = below * (1 - dy) + above * dy
        return self._unfinished.pop(name) if cutout.is_last else None
