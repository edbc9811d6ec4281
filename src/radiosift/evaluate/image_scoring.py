"""How well an image's catalogue gives one well-measured row for each physical source."""

from dataclasses import dataclass

import numpy as np
from astropy import units as u
from astropy.table import QTable
from scipy.spatial import KDTree

from radiosift.evaluate.matching import depth
from radiosift.evaluate.scoring import ERROR_COLUMNS, error_rows
from radiosift.io.tables import column

PURITY = 0.98
FLUX_TOLERANCE = 0.25
LOBED = ("double", "triple", "real")
FAINT = "5 to 8"

_POINT_RANGES = {"under 5": (0, 5), FAINT: (5, 8), "above 8": (8, np.inf), "all": (0, np.inf)}


@dataclass(frozen=True)
class ImageScore:
    """Every figure but `matched` is of the longest leading part of the list that is pure enough.

    Attributes
    ----------
    matched : ndarray
        For each catalogue row, its row in the truth, or -1.
    kept, fragments : int
        The rows in that part, and how many of them are further rows on an extended source.
    sources : QTable
        The truth, with `found`, `flux_ratio`, and `whole`: one row, with the flux within 25%.
    errors : QTable
        Of points, by true peak signal-to-noise; see `scoring.Score`.
    """

    matched: np.ndarray
    kept: int
    fragments: int
    sources: QTable
    errors: QTable

    def of(self, *kinds: str) -> QTable:
        return self.sources[np.isin(self.sources["kind"], kinds)]

    @property
    def kinds(self) -> QTable:
        """Per kind: the sources, how many were found and whole, and the median flux ratio."""
        rows = []
        for kind in dict.fromkeys(self.sources["kind"]):
            each = self.of(kind)
            found, whole = each["found"].sum(), each["whole"].sum()
            rows.append((kind, len(each), found, whole, _median(each["flux_ratio"])))
        return QTable(rows=rows or None, names=("kind", "sources", "found", "whole", "flux_ratio"))

    @property
    def figures(self) -> dict[str, float]:
        """The headline figures. All but `points` are fractions, and NaN if there is no such source.

        A pair's members are apart only if both have rows. Flux figures are median relative errors.
        """
        pairs, diffuse = self.of("pair")["found"], self.of("diffuse")
        points = self.of("point")
        low, high = _POINT_RANGES[FAINT]
        faint = points[(points["peak_snr"] >= low) & (points["peak_snr"] < high)]
        covered = {(row["parameter"], row["snr"]): float(row["covered"]) for row in self.errors}
        return {
            "reliability": _mean(self.matched >= 0),
            "points": int(points["found"].sum()),
            "lobed_whole": _mean(self.of(*LOBED)["whole"]),
            "pairs_apart": _mean(pairs[: len(pairs) - 1 : 2] & pairs[1::2]),
            "diffuse_found": _mean(diffuse["found"]),
            "diffuse_flux": _median(diffuse["flux_ratio"]) - 1,
            "faint_flux": _median(faint["flux_ratio"]) - 1,
            "flux_covered": covered.get(("flux", "all"), np.nan),
        }


def _mean(values: np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else np.nan


def _median(values: np.ndarray) -> float:
    known = np.asarray(values)[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan


def match_sources(
    xy: np.ndarray, flux_jy: np.ndarray, truth: QTable
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, best first: its source, and the extended source of which it is a fragment.

    Either is -1 if there is none. A row may match within hypot(1 beam, 0.6 of the source's
    extent) of its core, and takes the free source that is likest in place and flux.
    """
    matched, parents = np.full((2, len(xy)), -1)
    placed = np.flatnonzero(np.isfinite(xy).all(axis=1))
    if not len(truth) or not len(placed):
        return matched, parents
    beam = truth.meta["beam_pix"]
    extent = column(truth, "extent", u.arcsec) / truth.meta["pixel_arcsec"]
    reach = np.hypot(beam, 0.6 * extent)
    cores = np.column_stack([column(truth, "x_core"), column(truth, "y_core")])
    near = KDTree(xy[placed]).query_ball_point(cores, reach)
    source = np.repeat(np.arange(len(truth)), [len(each) for each in near])
    row = placed[np.concatenate(near).astype(int)]
    offset = np.hypot(*(xy[row, n] - column(truth, axis)[source] for n, axis in enumerate("xy")))
    ratio = flux_jy[row] / column(truth, "flux", u.Jy)[source]
    mismatch = np.hypot(offset / reach[source], np.log(np.where(ratio > 0, ratio, 1)) / 3)
    taken, order = np.zeros(len(truth), bool), np.lexsort((mismatch, row))
    for one, other in zip(row[order].tolist(), source[order].tolist(), strict=True):
        if matched[one] >= 0:
            continue
        if not taken[other]:
            matched[one], parents[one], taken[other] = other, -1, True
        elif parents[one] < 0 and extent[other] > beam:
            parents[one] = other
    return matched, parents


def score_image(
    catalogue: QTable, truth: QTable, *, purity: float = PURITY, forgive_fragments: bool = False
) -> ImageScore:
    """Compare a catalogue with `x`, `y` and `flux`, most certain row first, with a mock's truth.

    A second row on a source is false. With `forgive_fragments` it is neither true nor false if
    the source is extended, which is fair to finders that list components.
    """
    flux = column(catalogue, "flux", u.Jy)
    xy = np.column_stack([column(catalogue, axis) for axis in "xy"])
    matched, parents = match_sources(xy, flux, truth)
    counted = np.flatnonzero((parents < 0) | (not forgive_fragments))
    true_rows = np.flatnonzero(matched >= 0)[: depth(matched[counted] >= 0, purity)]
    kept = int(true_rows.max(initial=-1)) + 1

    sources, numbers = truth.copy(), np.arange(len(truth))
    ratio = np.full(len(truth), np.nan)
    ratio[matched[true_rows]] = flux[true_rows] / column(truth, "flux", u.Jy)[matched[true_rows]]
    sources["found"], sources["flux_ratio"] = np.isin(numbers, matched[true_rows]), ratio
    sources["whole"] = (np.abs(ratio - 1) <= FLUX_TOLERANCE) & ~np.isin(numbers, parents[:kept])

    points = true_rows[truth["kind"][matched[true_rows]] == "point"]
    snr, errors = truth["peak_snr"][matched[points]], []
    for label, (low, high) in _POINT_RANGES.items():
        rows = points[(snr >= low) & (snr < high)]
        errors += error_rows(catalogue[rows], truth[matched[rows]], label, ("flux", "x", "y"))
    fragments = int(np.count_nonzero(parents[:kept] >= 0))
    return ImageScore(
        matched, kept, fragments, sources, QTable(rows=errors or None, names=ERROR_COLUMNS)
    )
