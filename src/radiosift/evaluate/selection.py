"""A selection function: the share of injected sources that were found, as a table and a fit."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.table import QTable
from scipy import optimize, special

from radiosift.io.destination import check_free

FORMAT_VERSION = 1
FILES = ("completeness.ecsv", "injections.ecsv", "completeness.png")
FLUX_BINS, OTHER_BINS = 12, 3


@dataclass(frozen=True)
class Model:
    """What the chance of finding a source depends on.

    Attributes
    ----------
    axes : dict
        The columns of the injections, `flux` first, and their titles.
    factors : callable
        Given the beam in arcsec and those columns, the factors in whose logarithms the logit of
        the chance is linear.
    """

    axes: dict[str, str]
    factors: Callable[..., tuple[np.ndarray, ...]]
    formula: str

    def terms(self, beam_arcsec: float, *columns: u.Quantity, **named: u.Quantity) -> np.ndarray:
        factors = self.factors(beam_arcsec, *columns, **named)
        return np.log(np.stack(np.broadcast_arrays(np.e, *factors), axis=-1))


def _line_factors(
    beam_arcsec: float, flux: u.Quantity, w20: u.Quantity, diameter: u.Quantity
) -> tuple[np.ndarray, ...]:
    spread = 1 + (diameter.to_value(u.arcsec) / beam_arcsec) ** 2 / 8
    return flux.to_value(u.Jy * u.km / u.s), w20.to_value(u.km / u.s), spread


def _image_factors(
    beam_arcsec: float, flux: u.Quantity, major: u.Quantity
) -> tuple[np.ndarray, ...]:
    return flux.to_value(u.Jy), 1 + (major.to_value(u.arcsec) / beam_arcsec) ** 2


LINE_MODEL = Model(
    {"flux": "Flux", "w20": "W20", "diameter": "HI diameter"},
    _line_factors,
    "logit = c0 + c1 ln(flux) + c2 ln(w20) + c3 ln(1 + (diameter / beam)^2 / 8)",
)
IMAGE_MODEL = Model(
    {"flux": "Flux", "major": "Major axis"},
    _image_factors,
    "logit = c0 + c1 ln(flux) + c2 ln(1 + (major / beam)^2)",
)


@dataclass(frozen=True)
class Completeness:
    """Attributes
    ----------
    injections : QTable
        Each mock source, and whether it was `found`.
    table : QTable
        The share found in bins of flux and of W20 and diameter (cubes) or major axis (images).
        Its metadata hold the fitted selection function, which `predict` evaluates.
    """

    injections: QTable
    table: QTable
    model: Model

    def predict(self, *columns: u.Quantity, **named: u.Quantity) -> np.ndarray:
        """The chance that a source enters the catalogue.

        Give `flux`, `w20` and `diameter` for a cube, or `flux` and `major` for an image.
        """
        meta = self.table.meta
        terms = self.model.terms(meta["beam_arcsec"], *columns, **named)
        return special.expit(terms @ meta["coefficients"])

    def write(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        from radiosift.evaluate.completeness_plot import plot_completeness

        table, injections, plot = (Path(folder, name) for name in FILES)
        check_free([table, injections, plot], overwrite)
        table.parent.mkdir(parents=True, exist_ok=True)
        plot_completeness(self.injections, self.table, self.model.axes).savefig(plot, dpi=130)
        self.injections.write(injections, overwrite=True)
        self.table.write(table, overwrite=True)


def fit_selection(injections: QTable, model: Model, beam_arcsec: float) -> Completeness:
    found = np.asarray(injections["found"])
    terms = model.terms(beam_arcsec, *(injections[name] for name in model.axes))

    def cost(coefficients: np.ndarray) -> float:
        logit = terms @ coefficients
        # The slight ridge keeps the fit finite when found and missed sources do not overlap.
        return np.sum(np.logaddexp(0, logit) - found * logit) + 1e-3 * np.sum(coefficients[1:] ** 2)

    table = _tabulate(injections, list(model.axes))
    table.meta = injections.meta | {
        "beam_arcsec": beam_arcsec,
        "coefficients": optimize.minimize(cost, np.zeros(terms.shape[1])).x.tolist(),
        "function": model.formula,
    }
    return Completeness(injections, table, model)


def _bins(values: u.Quantity, count: int) -> list[tuple[u.Quantity, u.Quantity]]:
    """Even in the logarithm, and one more for any zeros."""
    edges = np.geomspace(values[values > 0].min(), values.max() * (1 + 1e-9), count + 1)
    return [(0 * edges[0], edges[0]), *pairwise(edges)]


def _tabulate(injections: QTable, axes: list[str]) -> QTable:
    others = [_bins(injections[name], OTHER_BINS) for name in axes[1:]]
    rows = []
    for *rest, fluxes in product(*others, _bins(injections["flux"], FLUX_BINS)):
        inside, ends = np.ones(len(injections), bool), []
        for name, (low, high) in zip(axes, (fluxes, *rest), strict=True):
            inside &= (injections[name] >= low) & (injections[name] < high)
            ends += [low, high]
        if inside.any():
            rows.append((*ends, inside.sum(), injections["found"][inside].sum()))
    names = [f"{name}_{end}" for name in axes for end in ("min", "max")]
    table = QTable(rows=rows, names=[*names, "injected", "found"])
    table["completeness"] = table["found"] / table["injected"]
    # With one success and one failure added, so that a full or empty bin has an error too.
    share = (table["found"] + 1) / (table["injected"] + 2)
    table["completeness_err"] = np.sqrt(share * (1 - share) / (table["injected"] + 2))
    return table
