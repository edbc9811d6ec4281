"""The channels of a multi-frequency image, averaged into one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from astropy import units as u

from radiosift.core.beam import Beam, ellipse_axes
from radiosift.core.cube import Cube
from radiosift.core.gaussians import FOUR_LN2
from radiosift.core.windows import Window, whole, widened, within

_CHUNK_VOXELS = 2**22
# Beams whose areas differ by less than this share make a mean that is Gaussian to 1 in 10,000.
_ALIKE = 0.02
# A channel counts for half where sharpening it would add this much to its gain.
_MOST_SHARPENING = 6.0
_MARGIN_BEAMS = 3


@dataclass(frozen=True)
class AveragedStore:
    """A weighted mean over whichever channels have data at each pixel."""

    cube: Cube
    weights: np.ndarray

    @property
    def shape(self) -> tuple[int, int, int]:
        return 1, *self.cube.shape[1:]

    def read(self, window: Window) -> np.ndarray:
        _, y, x = window
        total, weight = np.zeros((2, y.stop - y.start, x.stop - x.start))
        for taken, planes, present in self._chunks(y, x):
            total += np.tensordot(self.weights[taken], planes, 1)
            weight += np.tensordot(self.weights[taken], present, 1)
        return (total / np.where(weight > 0, weight, np.nan)).astype(np.float32)[None]

    def _chunks(self, y: slice, x: slice) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield a few channels at a time, their pixels with blanks as zero, and which have data."""
        pixels = (y.stop - y.start) * (x.stop - x.start)
        used, chunk = np.flatnonzero(self.weights), max(_CHUNK_VOXELS // max(pixels, 1), 1)
        for start in range(used[0], used[-1] + 1, chunk):
            taken = slice(start, min(start + chunk, used[-1] + 1))
            planes = self.cube.read((taken, y, x))
            present = np.isfinite(planes) & (planes != 0)
            yield taken, np.where(present, planes, 0), present


@dataclass(frozen=True)
class CommonBeamStore(AveragedStore):
    """The same mean, with each channel first brought to one beam.

    A plain mean of unequal beams has wings, which pass for a halo, and it counts the flux of an
    extended source mostly in the widest. Smoothing all to the widest would lose resolution, so
    the wider channels are sharpened, and give way to the others on scales that they do not see.

    Attributes
    ----------
    beam : ndarray, shape (2, 2)
        The common beam's FWHM ellipse in pixels.
    areas : ndarray, shape (channel,)
        Each channel's beam, in units of that.
    """

    beam: np.ndarray
    areas: np.ndarray

    def read(self, window: Window) -> np.ndarray:
        from scipy import fft

        widest = ellipse_axes(self.beam * self.areas[self.weights > 0].max())[0]
        margin = int(_MARGIN_BEAMS * widest)
        wider = widened(window, (0, margin, margin), whole(self.shape))
        _, y, x = wider
        sides = y.stop - y.start, x.stop - x.start
        shape = [fft.next_fast_len(side + margin, True) for side in sides]
        down, across = fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])
        (xx, xy), (_, yy) = np.pi**2 / FOUR_LN2 * self.beam
        # The beam's transform is exp(-fall).
        fall = (xx * across**2 + 2 * xy * across * down + yy * down**2).astype(np.float32)
        per_beam = self.cube.unit is None or self.cube.unit.is_equivalent(u.Jy / u.beam)
        total, shares = np.zeros(fall.shape, np.complex64), np.zeros(fall.shape, np.float32)
        weight = np.zeros(sides, np.float32)
        for taken, planes, present in self._chunks(y, x):
            for own, area, plane, has_data in zip(
                self.weights[taken].tolist(),
                self.areas[taken].tolist(),
                planes,
                present,
                strict=True,
            ):
                if not own:
                    continue
                # Beyond this the share is nothing, and its square would overflow.
                gain = np.exp(((area - 1) * fall).clip(-40, 40))
                share = own / (1 + ((gain - 1).clip(0) / _MOST_SHARPENING) ** 2)
                total += fft.rfft2(plane, shape) * (share * gain / area**per_beam)
                shares += share
                weight += own * has_data
        mean = fft.irfft2(total / shares, shape)[: sides[0], : sides[1]]
        mean = mean / np.where(weight > 0, weight, np.nan)
        return np.ascontiguousarray(mean[None][within(window, wider)], np.float32)


def averaged(cube: Cube, weights: np.ndarray) -> Cube:
    """One channel, at the weighted mean frequency and with the mean beam. Weights sum to one."""
    middle = int(np.rint(weights @ np.arange(len(weights))))
    axis, beam, areas = cube.spectral, cube.beam, cube.channel_beam_area_deg2
    frequency, redshift = (
        None if values is None else np.array([weights @ values])
        for values in (axis.frequency_hz, axis.redshift)
    )
    store = AveragedStore(cube, weights)
    if beam is not None and cube.beam_pix is not None and areas is not None:
        growth = float(np.sqrt(weights @ np.nan_to_num(areas) / beam.area_deg2))
        beam = Beam(growth * beam.major_deg, growth * beam.minor_deg, beam.pa_deg)
        if np.ptp(areas[weights > 0]) > _ALIKE * beam.area_deg2:
            common = growth**2 * cube.beam_pix
            store = CommonBeamStore(cube, weights, common, areas / beam.area_deg2)
    return replace(
        cube,
        store=store,
        spectral=replace(
            axis.cut(slice(middle, middle + 1)), frequency_hz=frequency, redshift=redshift
        ),
        beam=beam,
        channel_beam_area_deg2=None,
        beam_table=None,
    )
