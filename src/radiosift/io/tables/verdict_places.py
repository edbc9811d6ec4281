"""Keep verdicts with their sources, by position."""

import numpy as np
from astropy import units as u
from astropy.table import QTable
from astropy.wcs.utils import pixel_to_skycoord
from scipy.spatial import KDTree

from radiosift.core.cube import Cube
from radiosift.io.tables.positions import pixel_positions
from radiosift.io.tables.reading import column
from radiosift.io.tables.verdicts import Verdict

_UNKNOWN_BEAM_PIX = 4.0
# How far a centroid may move between two searches: a beam, or this share of the bounding box.
_SHARE_OF_BOX = 0.3
_LEAST_CHANNELS = 2.0


def place_verdict(catalogue: QTable, row: int, cube: Cube) -> Verdict:
    """A blank verdict on a row of the catalogue of `cube`."""
    ((x, y, z, extent, channels),) = _boxes(catalogue[row : row + 1]).tolist()
    ra = dec = frequency = np.nan
    if cube.has_sky and cube.sky.wcs.lngtyp in ("RA", "GLON"):
        place = pixel_to_skycoord(x, y, cube.sky).icrs
        ra, dec = place.ra.deg, place.dec.deg
    if np.isfinite(z):
        frequency = float(cube.spectral.frequency_at(np.array(z)))
    return Verdict(
        input=cube.name,
        name=str(catalogue["name"][row]) if "name" in catalogue.colnames else "",
        x=x,
        y=y,
        z=z,
        ra=float(ra),
        dec=float(dec),
        frequency=frequency,
        extent=extent,
        channels=channels,
    )


def verdict_pixels(verdicts: list[Verdict], cube: Cube) -> np.ndarray:
    """(x, y, z) in `cube`, shape (n, 3). All is NaN for a verdict that cannot be placed in it.

    z is NaN for a source in an image. Stored pixels count only for the input that they came from.
    """
    stored = np.array(
        [(each.x, each.y, each.z, each.ra, each.dec, each.frequency) for each in verdicts]
    ).reshape(-1, 6)
    own = np.array([each.input == cube.name for each in verdicts], bool)
    xyz = np.where(own[:, None], stored[:, :3], np.nan)
    if cube.has_sky and (rows := np.isfinite(stored[:, 3:5]).all(axis=1)).any():
        ra, dec = stored[rows, 3:5].T * u.deg
        table = QTable({"ra": ra, "dec": dec, "channel": 0 * ra.value}, meta={"frame": "ICRS"})
        xyz[rows, :2] = pixel_positions(table, cube, "The verdicts")[:, :2]
    if cube.spectral.frequency_hz is not None and (rows := np.isfinite(stored[:, 5])).any():
        table = QTable({name: np.zeros(rows.sum()) for name in "xy"})
        table["frequency"] = stored[rows, 5] * u.Hz
        xyz[rows, 2] = pixel_positions(table, cube, "The verdicts")[:, 2]
    lost = np.isnan(xyz[:, :2]).any(axis=1) | (np.isnan(xyz[:, 2]) != np.isnan(stored[:, 2]))
    xyz[lost] = np.nan
    return xyz


def match_verdicts(verdicts: list[Verdict], catalogue: QTable, cube: Cube) -> np.ndarray:
    """For each verdict, its row in the catalogue of `cube`, or -1. No row gets two."""
    matched = np.full(len(verdicts), -1)
    boxes, places = _boxes(catalogue), verdict_pixels(verdicts, cube)
    usable = np.flatnonzero(np.isfinite(boxes[:, :2]).all(axis=1))
    tree = KDTree(boxes[usable, :2])
    beam = _UNKNOWN_BEAM_PIX if cube.beam_pix is None else np.linalg.det(cube.beam_pix) ** 0.25
    pairs = []
    for number in np.flatnonzero(np.isfinite(places[:, 0])):
        verdict, (x, y, z) = verdicts[number], places[number]
        rows = usable[tree.query_ball_point((x, y), np.fmax(beam, _SHARE_OF_BOX * verdict.extent))]
        near = boxes[rows]
        # The smaller of the two boxes, so that a large source never takes its neighbour's verdict.
        sky = np.fmax(beam, _SHARE_OF_BOX * np.minimum(near[:, 3], verdict.extent))
        depth = np.fmax(_LEAST_CHANNELS, np.minimum(near[:, 4], verdict.channels) / 2)
        distance = np.hypot(
            np.hypot(near[:, 0] - x, near[:, 1] - y) / sky, np.nan_to_num((near[:, 2] - z) / depth)
        )
        close = (distance <= 1) & (np.isnan(near[:, 2]) == np.isnan(z))
        # Of two verdicts on the very same place, the later one counts.
        pairs += [(d, -number, row) for d, row in zip(distance[close], rows[close], strict=True)]
    taken = set()
    for _, number, row in sorted(pairs):
        if matched[-number] < 0 and row not in taken:
            matched[-number] = row
            taken.add(row)
    return matched


def _boxes(catalogue: QTable) -> np.ndarray:
    """x, y, z, the longer side on the sky and the depth; NaN where the catalogue has none."""

    def values(name: str) -> np.ndarray:
        present = name in catalogue.colnames
        return column(catalogue, name) if present else np.full(len(catalogue), np.nan)

    width, height, depth = (values(f"{axis}_max") - values(f"{axis}_min") + 1 for axis in "xyz")
    return np.column_stack([*map(values, "xyz"), np.maximum(width, height), depth])
