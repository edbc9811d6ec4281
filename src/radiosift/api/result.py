"""What `radiosift.find` returns."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from astropy.io import fits
from astropy.table import QTable

from radiosift.errors import InputError
from radiosift.execution.request import CONTINUUM
from radiosift.io.wcs.product_headers import to_header
from radiosift.products.choices import DEFAULT_PRODUCTS
from radiosift.products.findings import Findings
from radiosift.products.folder import write_folder
from radiosift.products.targets import with_targets

if TYPE_CHECKING:
    from radiosift.continuum.search import ImageSearch
    from radiosift.line.search import CubeSearch
    from radiosift.products.line.cutouts import SourceCutouts
    from radiosift.products.line.maps import FieldMaps, MomentImages


class Result(Findings[Any, Any]):
    """The catalogue of a search, with each source's mask and the record of the run."""

    @classmethod
    def of_cube(cls, search: "CubeSearch", run: dict[str, Any]) -> Self:
        from radiosift.products.line.catalogue import build_catalogue

        catalogue = build_catalogue(search.sources, search.probability, search.noise.grid)
        return cls(
            catalogue=with_targets(catalogue, search.targets),
            sources=search.sources,
            considered=search.considered,
            noise=search.noise,
            run=run,
            write_extras=search.write_extras,
        )

    @classmethod
    def of_image(cls, search: "ImageSearch", run: dict[str, Any]) -> Self:
        from radiosift.products.continuum import catalogue as tables

        catalogue = tables.build_image_catalogue(search.sources, search.noise)
        return cls(
            catalogue=with_targets(catalogue, search.targets),
            component_table=tables.build_component_table(search.sources, search.noise),
            sources=search.sources,
            considered=search.considered,
            noise=search.noise,
            run=run,
        )

    @property
    def components(self) -> QTable:
        """The Gaussians that make up an image's sources; `source` is an `id` in the catalogue."""
        if self.component_table is None:
            raise InputError(
                f"{self.cube.name} was searched as a spectral-line cube, so it has no components. "
                "Use `catalogue`."
            )
        return self.component_table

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
        return spectrum_table([measure_spectrum(self._cutouts.tiles(source))], self.cube)

    def _refuse_image(self, wanted: str, products: str) -> None:
        if self.mode == CONTINUUM:
            raise InputError(
                f"{self.cube.name} was searched as a continuum image, so it has no {wanted}. "
                f"Try write(folder, products={products!r})."
            )

    @cached_property
    def _cutouts(self) -> "SourceCutouts":
        from radiosift.products.line.cutouts import SourceCutouts

        return SourceCutouts(self)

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
