"""What `radiosift.find` returns."""

import os
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from astropy.io import fits
from astropy.table import QTable

from radiosift.errors import InputError
from radiosift.io.headers import to_header
from radiosift.noise.image_maps import ImageNoise
from radiosift.products.choices import DEFAULT_PRODUCTS
from radiosift.products.findings import CONTINUUM, LINE, Findings
from radiosift.products.folder import write_folder

if TYPE_CHECKING:
    from radiosift.products.line.cutouts import Cutouts
    from radiosift.products.line.maps import FieldMaps, MomentImages


class Result(Findings[Any, Any]):
    """The catalogue of a search, with each source's mask and the record of the run."""

    @classmethod
    def of_image(
        cls,
        sources: np.ndarray,
        components: np.ndarray,
        noise: ImageNoise,
        chances: np.ndarray,
        run: dict[str, Any],
    ) -> Self:
        """Add masks, flood-fill fluxes and spectral indices to the Gaussians of a search."""
        from radiosift.products.continuum.catalogue import build_image_catalogue

        started = time.perf_counter()
        catalogue, found = build_image_catalogue(sources, components, noise)
        run = run | {
            "notes": list(dict.fromkeys([*run["notes"], *catalogue.meta["masked"]])),
            "seconds": run["seconds"] | {"flooding": round(time.perf_counter() - started, 3)},
        }
        return cls(catalogue=catalogue, sources=found, chances=chances, noise=noise, run=run)

    @property
    def components(self) -> QTable:
        """The Gaussians that make up an image's sources; `source` is an `id` in the catalogue."""
        if self.mode == LINE:
            raise InputError(
                f"{self.cube.name} was searched as a spectral-line cube, so it has no components. "
                "Use `catalogue`."
            )
        return self.sources.components

    def write(
        self,
        folder: str | os.PathLike[str],
        *,
        products: str | Iterable[str] = DEFAULT_PRODUCTS,
        overwrite: bool = False,
    ) -> None:
        """Write products and run.json. Earlier results are replaced only with `overwrite`."""
        write_folder(self, Path(folder), products, overwrite)

    def moment(self, order: int, *, source: int | None = None) -> fits.PrimaryHDU:
        """A moment map with its coordinates, beam and unit, as the products hold it.

        Parameters
        ----------
        order : {0, 1, 2}
            Integrated intensity, optical velocity or rest-frame velocity dispersion.
        source : int, optional
            An `id` in the catalogue. The whole field by default.
        """
        self._refuse_image("moment maps", "model,residual")
        if order not in (0, 1, 2):
            raise InputError(f"There is no moment {order!r}. Choose 0, 1 or 2.")
        if source is None:
            data, cards = self._moments.of_field(self._field)[order]
        else:
            data, cards = self._moments.of_source(self._cutouts.read(source))[order]
        return fits.PrimaryHDU(data.copy(), to_header(cards))

    def spectrum(self, *, source: int) -> QTable:
        """The spectrum of the source with this `id`, with line-free channels on both sides."""
        from radiosift.products.line.spectra import measure_spectrum, spectrum_table

        self._refuse_image("line spectra", "spectra")
        return spectrum_table([measure_spectrum(self._cutouts.read(source))], self.cube)

    def _refuse_image(self, wanted: str, products: str) -> None:
        if self.mode == CONTINUUM:
            raise InputError(
                f"{self.cube.name} was searched as a continuum image, so it has no {wanted}. "
                f"Try write(folder, products={products!r})."
            )

    @cached_property
    def _cutouts(self) -> "Cutouts":
        from radiosift.products.line.cutouts import Cutouts

        return Cutouts(self)

    @cached_property
    def _moments(self) -> "MomentImages":
        from radiosift.products.line.maps import MomentImages

        return MomentImages(self.cube)

    @cached_property
    def _field(self) -> "FieldMaps":
        from radiosift.products.line.maps import FieldMaps

        field = FieldMaps(self._moments.scale, self.cube.shape)
        for cutout in self._cutouts:
            field.add(cutout)
        return field
