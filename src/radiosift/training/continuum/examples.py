"""What the continuum network learns from: a search's Gaussians, and the truth about each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosift.continuum.fit.scan import ImageScan
from radiosift.continuum.grid import image_grid, one_channel
from radiosift.continuum.network_inputs import ComponentField
from radiosift.continuum.noise.maps import interpolate
from radiosift.continuum.records import EXTENDED_BEAMS
from radiosift.core.cube import Cube
from radiosift.core.gaussians import determinants, peak_of, profile, squared_distance
from radiosift.core.grid import Grid
from radiosift.core.neighbours import near_pairs
from radiosift.evaluate.labels import Labelled
from radiosift.execution.workers import start_workers
from radiosift.io.region import parse_region
from radiosift.io.tables.reading import column
from radiosift.models.continuum_layout import Kind
from radiosift.simulate.continuum import MockImage
from radiosift.training.rows import ExampleRows

UNKNOWN = -1

# Fainter sources are part of the noise.
_LEAST_TRUE_SNR = 2.0
# The shares of a Gaussian that a source must explain for it to be real, or at least a part.
_REAL_SHARE, _PART_SHARE = 0.45, 0.25
_LONGEST_ARM_BEAMS = 6.0
_PROBES = np.stack(np.meshgrid(*[np.linspace(-0.7, 0.7, 5)] * 2), axis=-1).reshape(-1, 2)
_PROBE_AREA = 0.35**2


@dataclass(frozen=True)
class ImageExamples(ExampleRows):
    """The network's inputs, and labels that are UNKNOWN where nothing is to be learned.

    `linked` has one label for each neighbour. `beams` is the area searched, shared out evenly.
    """

    own: np.ndarray
    links: np.ndarray
    context: np.ndarray
    real: np.ndarray
    kind: np.ndarray
    linked: np.ndarray
    beams: np.ndarray

    @classmethod
    def of(
        cls, field: ComponentField, real: np.ndarray, kind: np.ndarray, parent: np.ndarray
    ) -> Self:
        """`parent` numbers each Gaussian's source: UNKNOWN, or below that if it is in none."""
        inputs, neighbours = field.view(field.fitted)
        mine, theirs = parent[:, None], parent[neighbours]
        known = (neighbours >= 0) & (mine != UNKNOWN) & (theirs != UNKNOWN)
        return cls(
            **{name: values.astype(np.float16) for name, values in inputs.items()},
            real=real.astype(np.int8),
            kind=kind.astype(np.int8),
            linked=np.where(known, (mine == theirs) & (mine >= 0), UNKNOWN).astype(np.int8),
            beams=np.full(len(real), field.beams / max(len(real), 1), np.float32),
        )


def mock_examples(mock: MockImage) -> ImageExamples:
    search = scan_image(mock.cube())
    field = search.field(1)
    parent, share, artefact = true_parents(mock, field.fitted, search.grid)
    real = (share > _REAL_SHARE) & ~artefact
    extent = mock.truth["extent"].value / mock.telescope.pixel_arcsec / mock.telescope.beam_pix
    large = np.append(extent > EXTENDED_BEAMS, [False, False])[parent]
    kind = np.select(
        [artefact, real & large, real], [Kind.ARTEFACT, Kind.EXTENDED, Kind.COMPACT], UNKNOWN
    )
    return ImageExamples.of(field, real, kind, parent)


def true_parents(mock: MockImage, fitted: np.ndarray, grid: Grid) -> tuple[np.ndarray, ...]:
    """Give each Gaussian's source, the share of it that this explains, and if it is an artefact.

    A source is a row of the truth, or a number below UNKNOWN for none.
    """
    step, truth = grid.step, mock.truth
    # Each Gaussian is compared with the truth at a few points that span it.
    axes = np.linalg.cholesky(fitted["ellipse"]) * step[:, None]
    probes = (fitted["xy"] * step)[:, None] + _PROBES @ axes.swapaxes(1, 2)
    values = peak_of(fitted["integrated_flux"], fitted["ellipse"], grid.beam)[:, None] * profile(
        _PROBES, np.eye(2)
    )
    spacing = np.sqrt(_PROBE_AREA * determinants(fitted["ellipse"]) ** 0.5 * step.prod())

    def explained(pixels: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        return np.vecdot(np.clip(pixels, 0, values[rows]), values[rows]) / np.vecdot(
            values[rows], values[rows]
        )

    parent, merit, share = (
        np.full(len(fitted), UNKNOWN - 1),
        np.zeros(len(fitted)),
        np.zeros(len(fitted)),
    )
    for source in np.flatnonzero(column(truth, "snr") >= _LEAST_TRUE_SNR).tolist():
        stamp, (y0, x0) = mock.stamp(source)
        places = fitted["xy"] * step - [x0, y0]
        rows = np.flatnonzero(np.all((places >= 0) & (places < stamp.shape[::-1]), axis=1))
        if not len(rows):
            continue
        pixels = interpolate(np.pad(stamp, 1), probes[rows] - [x0 - 1, y0 - 1])
        # A point on diffuse emission is explained by both, but is like only one.
        likeness = np.vecdot(pixels, values[rows]).clip(0) * spacing[rows]
        likeness /= np.linalg.norm(values[rows], axis=1) * np.linalg.norm(stamp)
        part = explained(pixels, rows)
        fitness = part * np.sqrt(np.minimum(likeness, 1))
        better = (fitness > merit[rows]) & (part > _PART_SHARE)
        parent[rows[better]], merit[rows[better]] = source, fitness[better]
        share[rows[better]] = part[better]
    spurious = explained(interpolate(mock.sidelobes(), probes), slice(None))
    artefact = (spurious > _PART_SHARE) & (spurious > share)
    parent[artefact] = UNKNOWN - 1
    return parent, share, artefact


def labelled_examples(labelled: Labelled) -> ImageExamples:
    """A label marks a place, so it says which Gaussians are real but not how they are linked."""
    search = scan_image(one_channel(labelled.cube, parse_region(None, labelled.cube)))
    field = search.field(1)
    fitted = field.fitted

    def near(xyz: np.ndarray, ellipses: np.ndarray) -> np.ndarray:
        places = xyz[:, :2] / search.grid.step
        row, label = near_pairs(fitted["xy"], np.sqrt(np.trace(ellipses, axis1=1, axis2=2)), places)
        close = squared_distance(places[label] - fitted["xy"][row], ellipses[row]) < 1
        return np.isin(np.arange(len(fitted)), row[close])

    rejected, accepted = (
        near(xyz, 0.4 * fitted["ellipse"]) for xyz in (labelled.rejected, labelled.xyz)
    )
    # An unlabelled Gaussian near a label may be a lobe of that source.
    lobes = near(
        labelled.xyz, np.broadcast_to(_LONGEST_ARM_BEAMS**2 * field.beam, fitted["ellipse"].shape)
    )
    false = rejected | (labelled.complete & ~lobes)
    real = np.select([accepted, false], [1, 0], UNKNOWN)
    kind = np.where(rejected & ~accepted, Kind.ARTEFACT, UNKNOWN)
    return ImageExamples.of(field, real, kind, np.full(len(fitted), UNKNOWN))[real != UNKNOWN]


def scan_image(cube: Cube) -> ImageScan:
    with start_workers(1, None) as workers:
        return ImageScan.run(image_grid(cube), parse_region(None, cube), workers)
