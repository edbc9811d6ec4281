"""The sources of one mock image, and what is true of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.simulate.continuum import blobs as gaussians
from radiosift.simulate.continuum.blobs import PLACE, SHAPE, WEIGHT
from radiosift.simulate.continuum.shapes import Group
from radiosift.simulate.telescope import Response, Telescope

_SOURCES_PER_BATCH = 1024


@dataclass(frozen=True)
class Shapes:
    """Sources of unit flux, each a run of blobs in pixels from its centroid.

    Attributes
    ----------
    owner : ndarray, shape (blob,)
        The number of each blob's source, in rising order.
    offset : ndarray, shape (source, 2)
        From the place at which a source was drawn (its core, if it has lobes) to its centroid.
    """

    blobs: np.ndarray
    owner: np.ndarray
    offset: np.ndarray
    telescope: Telescope

    @classmethod
    def gather(cls, drawn: Sequence[np.ndarray], telescope: Telescope) -> "Shapes":
        """From arrays of (source, blob, 6) in beams."""
        counts = np.concatenate([[], *(np.sum(part[..., WEIGHT] > 0, axis=1) for part in drawn)])
        blobs = np.vstack([np.zeros((0, 6)), *(part[part[..., WEIGHT] > 0] for part in drawn)])
        owner = np.repeat(np.arange(len(counts)), counts.astype(int))
        blobs *= telescope.beam_pix ** np.array([1, 1, 2, 2, 2, 0])
        blobs[:, WEIGHT] /= np.bincount(owner, blobs[:, WEIGHT])[owner]
        offset = _means(blobs[:, PLACE], blobs, owner)
        blobs[:, PLACE] -= offset[owner]
        return cls(blobs, owner, offset, telescope)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Source n has blobs `bounds[n]:bounds[n + 1]`."""
        return np.searchsorted(self.owner, np.arange(len(self.offset) + 1))

    @cached_property
    def compound(self) -> np.ndarray:
        """The sources whose blobs are not concentric."""
        return np.unique(self.owner[np.abs(self.blobs[:, PLACE]).max(axis=1) > 1e-6])

    def of(self, source: int) -> np.ndarray:
        return self.blobs[self.bounds[source] : self.bounds[source + 1]]

    @cached_property
    def peaks(self) -> np.ndarray:
        """After the beam, in Jy/beam per Jy."""
        beam = self.telescope.beam_matrix
        peaks = np.bincount(self.owner, gaussians.observed(self.blobs, beam)[:, WEIGHT])
        for source in self.compound:
            peaks[source] = gaussians.stamp(gaussians.observed(self.of(source), beam), 1)[0].max()
        return peaks

    def ideal_snr(self) -> np.ndarray:
        """Of a noise-whitened filter that knows each shape, in noise of unit rms."""
        side = 16 * int(np.ceil(self.telescope.beam_pix * 2))
        response = Response(self.telescope, (side, side))
        information = ((response.dirty / response.noise) ** 2 * response.multiplicity).ravel()
        kx, ky = (k.ravel() for k in np.broadcast_arrays(response.kx, response.ky))
        # The integral is taken on a spiral, which is densest where large sources have their power.
        order = np.argsort(np.hypot(kx, ky))
        radii, enclosed = np.hypot(kx, ky)[order], np.cumsum(information[order])
        edges = np.linspace(0, 1.6 / self.telescope.beam_pix, 97)
        shares = np.diff(np.interp(edges**2, np.append(0, radii[1:] ** 2), enclosed - enclosed[0]))
        k = (edges[1:] + edges[:-1]) / 2 * np.exp(1j * np.pi * (3 - 5**0.5) * np.arange(96))
        snr = [np.zeros(0)]
        for first in range(0, len(self.offset), _SOURCES_PER_BATCH):
            bounds = self.bounds[first : first + _SOURCES_PER_BATCH + 1]
            blobs = self.blobs[bounds[0] : bounds[-1]]
            amplitudes = gaussians.amplitudes(blobs, bounds[:-1] - bounds[0], k.real, k.imag)
            snr.append(np.sqrt(amplitudes**2 @ shares))
        return np.concatenate(snr)

    def sizes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Major and minor FWHM by second moments, the angle from +x, and the largest extent."""
        moments = self.blobs[:, SHAPE] + gaussians.spread(*self.blobs[:, PLACE].T)
        major, minor, angle = gaussians.axes(_means(moments, self.blobs, self.owner))
        extent = major.copy()
        for source in self.compound:
            blobs = self.of(source)
            along = blobs[:, PLACE] @ [np.cos(angle[source]), np.sin(angle[source])]
            half = gaussians.axes(blobs[:, SHAPE])[0] / 2
            extent[source] = (along + half).max() - (along - half).min()
        return major, minor, angle, extent


def _means(values: np.ndarray, blobs: np.ndarray, owner: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(owner, blobs[:, WEIGHT] * each) for each in values.T])


class Sky:
    """Sources with places and fluxes.

    `places` gives (n, 2) pixels for n sources, and `rms_at` the noise at arrays of x and y.
    """

    def __init__(
        self,
        groups: Sequence[Group],
        telescope: Telescope,
        rng: np.random.Generator,
        places: Callable[[int], np.ndarray],
        rms_at: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> None:
        groups = [group for group in groups if group.count]
        drawn = [group.draw(rng) for group in groups]
        counts = [len(snr) for _, snr in drawn]
        self.shapes = Shapes.gather([part for parts, _ in drawn for part in parts], telescope)
        self.kind = np.repeat(np.array([group.kind for group in groups], "U8"), counts)
        self.core = places(sum(counts))
        members = np.flatnonzero(self.kind == "pair")
        self.core[members[1::2]] = self.core[members[::2]]
        self.centre = self.core + self.shapes.offset
        self.core[members] = self.centre[members]
        by_flux = np.repeat(np.array([group.by_flux for group in groups], bool), counts)
        snr = np.concatenate([[], *(snr for _, snr in drawn)])
        self.flux = snr * rms_at(*self.centre.T) / np.where(by_flux, 1, self.shapes.peaks)
        self.spectral_index = rng.normal(-0.7, 0.25, len(snr))
        self._beam = telescope.beam_matrix

    def observed(self, frequency_ratio: float = 1.0) -> np.ndarray:
        """Every blob, in place and after the beam, at a multiple of the central frequency."""
        owner = self.shapes.owner
        blobs = gaussians.observed(self.shapes.blobs, self._beam)
        blobs[:, PLACE] += self.centre[owner]
        blobs[:, WEIGHT] *= (self.flux * frequency_ratio**self.spectral_index)[owner]
        return blobs

    def truth(self, rms: np.ndarray) -> QTable:
        """One row per source, given the noise at each; no sky coordinates."""
        shapes, telescope = self.shapes, self.shapes.telescope
        major, minor, angle, extent = shapes.sizes()
        pixel = telescope.pixel_arcsec * u.arcsec
        cores = shapes.blobs[shapes.bounds[:-1], WEIGHT]
        columns = {
            "id": np.arange(1, len(rms) + 1),
            "kind": self.kind,
            "x": self.centre[:, 0],
            "y": self.centre[:, 1],
            "x_core": self.core[:, 0],
            "y_core": self.core[:, 1],
            "flux": self.flux * u.Jy,
            "peak_snr": self.flux * shapes.peaks / rms,
            "snr": self.flux * shapes.ideal_snr() / rms,
            "major": major * pixel,
            "minor": minor * pixel,
            "pa": (np.degrees(angle) - 90) % 180 * u.deg,
            "extent": extent * pixel,
            "exponential": (self.kind == "resolved") & (np.diff(shapes.bounds) > 1),
            "core_fraction": cores * (self.kind == "triple"),
            "spectral_index": self.spectral_index,
        }
        # Single precision halves the text of a large mock's truth.
        for name in list(columns)[6:]:
            if columns[name].dtype == float:
                columns[name] = columns[name].astype(np.float32)
        meta = {"beam_pix": telescope.beam_pix, "pixel_arcsec": telescope.pixel_arcsec}
        return QTable(columns, meta={key: float(value) for key, value in meta.items()})
