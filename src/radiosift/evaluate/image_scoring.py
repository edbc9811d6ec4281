"""How well an image's catalogue gives one well-measured row for each physical source."""

from dataclasses import dataclass

import numpy as np
from astropy import units as u
from astropy.table import QTable

from radiosift.evaluate.matching import depth, match_sources, places
from radiosift.evaluate.misses import error_lines, error_table, within
from radiosift.evaluate.summary import Summary
from radiosift.io.tables.reading import column

PURITY = 0.98
FLUX_TOLERANCE = 0.25
LOBED = ("double", "triple", "real")
FAINT = "5 to 8"

_POINT_RANGES = {"under 5": (0, 5), FAINT: (5, 8), "above 8": (8, np.inf), "all": (0, np.inf)}
_FIGURE_LINES = {
    "lobed_whole": "Doubles and triples as one row with the whole flux: {:.0%}",
    "pairs_apart": "Close pairs with a row for each member: {:.0%}",
    "faint_flux": "Median flux error of points at 5 to 8 sigma: {:+.1%}",
}


@dataclass(frozen=True)
class ImageScore(Summary):
    """Every figure but `matched` is of the longest leading part of the list that is `purity` true.

    Attributes
    ----------
    matched : ndarray
        For each catalogue row, its row in the truth, or -1.
    kept, fragments : int
        The rows in that part, and how many of them are further rows on an extended source.
    sources : QTable
        The truth, with `found`, `flux_ratio`, and `whole`: one row, with the flux within 25%.
    errors : QTable
        Of points, by true peak signal-to-noise; as in `LineScore`.
    """

    purity: float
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
        faint = points[within(column(points, "peak_snr"), _POINT_RANGES)[FAINT]]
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

    def lines(self) -> list[str]:
        rows, figures = len(self.matched), self.figures
        purity = f" (reliability {figures['reliability']:.1%})" if rows else ""
        title = "Errors of points, by peak signal-to-noise (medians; fractions of flux, or pixels):"
        return [
            f"{(self.matched >= 0).sum()} of {rows} rows are true{purity}.",
            f"The first {self.kept} rows are at least {self.purity:.0%} true. Among them:",
            f"  {'':<10}{'sources':>8}{'found':>7}{'whole':>7}  median flux / truth",
            *(
                f"  {kind:<10}{sources:>8}{found:>7}{whole:>7}" + f"{ratio:>8.3f}" * bool(found)
                for kind, sources, found, whole, ratio in self.kinds.iterrows()
            ),
            *(
                line.format(figures[name])
                for name, line in _FIGURE_LINES.items()
                if not np.isnan(figures[name])
            ),
            *error_lines(self.errors, title),
        ]


def _mean(values: np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else np.nan


def _median(values: np.ndarray) -> float:
    known = np.asarray(values)[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan


def score_image(
    catalogue: QTable, truth: QTable, *, purity: float = PURITY, forgive_fragments: bool = False
) -> ImageScore:
    """Compare a catalogue with `x`, `y` and `flux`, most certain row first, with a mock's truth.

    A second row on a source is false. With `forgive_fragments` it is neither true nor false if
    the source is extended, which is fair to finders that list components.
    """
    flux = column(catalogue, "flux", u.Jy)
    matched, parents = match_sources(places(catalogue, "xy"), flux, truth)
    counted = np.flatnonzero((parents < 0) | (not forgive_fragments))
    true_rows = np.flatnonzero(matched >= 0)[: depth(matched[counted] >= 0, purity)]
    kept = int(true_rows.max(initial=-1)) + 1

    sources, numbers = truth.copy(), np.arange(len(truth))
    ratio = np.full(len(truth), np.nan)
    ratio[matched[true_rows]] = flux[true_rows] / column(truth, "flux", u.Jy)[matched[true_rows]]
    sources["found"], sources["flux_ratio"] = np.isin(numbers, matched[true_rows]), ratio
    sources["whole"] = (np.abs(ratio - 1) <= FLUX_TOLERANCE) & ~np.isin(numbers, parents[:kept])

    points = true_rows[truth["kind"][matched[true_rows]] == "point"]
    partners = truth[matched[points]]
    ranges = within(column(partners, "peak_snr"), _POINT_RANGES)
    errors = error_table(catalogue[points], partners, ranges, ("flux", "x", "y"))
    fragments = int(np.count_nonzero(parents[:kept] >= 0))
    return ImageScore(purity, matched, kept, fragments, sources, errors)
