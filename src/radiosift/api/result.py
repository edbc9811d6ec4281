"""What `radiosift.find` and `radiosift.load` return."""

import io
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from astropy.wcs import WCS

from radiosift.api.measurements import Measurements, catalogue_digest
from radiosift.api.rows import as_edited, only_rows
from radiosift.errors import InputError
from radiosift.execution.request import CONTINUUM
from radiosift.io.results import CATALOGUE_FILE, MEASUREMENTS_FILE, VERDICTS_FILE
from radiosift.io.wcs.product_headers import to_header
from radiosift.products import arrays
from radiosift.products.arrays import SourceMask
from radiosift.products.choices import DEFAULT_PRODUCTS, parse_products, products_for
from radiosift.products.findings import Findings
from radiosift.products.folder import write_folder, write_products
from radiosift.products.labelled import with_labels, with_mask_flux
from radiosift.products.targets import with_targets

if TYPE_CHECKING:
    from radiosift.continuum.search import ImageSearch
    from radiosift.line.search import CubeSearch
    from radiosift.products.line.cutouts import SourceCutouts
    from radiosift.products.line.maps import FieldMaps, MomentImages


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(Findings[Any, Any]):
    """The catalogue of a search, with each source's mask and the record of the run.

    Attributes
    ----------
    search : CubeSearch or ImageSearch
        All that the finder gave, with any rows that have been removed since.
    """

    search: Any

    @classmethod
    def of_search(cls, search: Any, run: dict[str, Any]) -> Self:
        return (cls.of_image if run["mode"] == CONTINUUM else cls.of_cube)(search, run)

    @classmethod
    def of_cube(cls, search: "CubeSearch", run: dict[str, Any]) -> Self:
        from radiosift.products.line.catalogue import build_catalogue

        build = partial(build_catalogue, search.sources, search.probability, search.noise.grid)
        return cls(
            catalogue=with_labels(_catalogue(build, search.targets), search.ids),
            sources=search.sources,
            considered=search.considered,
            noise=search.noise,
            area=search.area,
            run=run,
            search=search,
            write_extras=search.write_extras,
        )

    @classmethod
    def of_image(cls, search: "ImageSearch", run: dict[str, Any]) -> Self:
        from radiosift.products.continuum import catalogue as tables

        build = partial(tables.build_image_catalogue, search.sources, search.noise)
        catalogue = with_labels(_catalogue(build, search.targets), search.ids)
        components = tables.build_component_table(search.sources, search.noise)
        return cls(
            catalogue=with_mask_flux(catalogue, search),
            component_table=with_labels(components, search.ids, "source"),
            sources=search.sources,
            considered=search.considered,
            noise=search.noise,
            area=search.area,
            run=run,
            search=search,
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

    @cached_property
    def mask(self) -> np.ndarray:
        """The `id` of the source in each voxel, or in each pixel of an image; 0 is the sky."""
        return arrays.labels(self._in_step())

    def source_mask(self, source: int) -> SourceMask:
        """The `slices` of the box around the source with this `id`, and its mask there: `data`."""
        return arrays.source_mask(self._in_step(), source)

    @cached_property
    def noise_map(self) -> u.Quantity:
        """The rms noise at each pixel on the sky; for a cube, in a typical channel."""
        return arrays.rms_map(self)

    @cached_property
    def background(self) -> u.Quantity:
        """For an image, the level that was taken for empty sky."""
        self._refuse_cube()
        return arrays.background_map(self)

    @cached_property
    def wcs(self) -> WCS:
        """The coordinates of `mask`. Its `celestial` part is that of the maps."""
        return arrays.mask_wcs(self.cube, self.mode)

    def write(
        self,
        folder: str | os.PathLike[str],
        *,
        products: str | Iterable[str] = DEFAULT_PRODUCTS,
        overwrite: bool = False,
    ) -> None:
        """Write products and run.json. Earlier results are replaced only with `overwrite`."""
        asked, result = parse_products(products), self._in_step()
        names = products_for(asked, self.mode, self.cube)

        def write(staging: Path) -> None:
            write_products(result, staging, names)
            digest = catalogue_digest(result.catalogue, staging / CATALOGUE_FILE)
            with (staging / MEASUREMENTS_FILE).open("wb") as file:
                result._measurements(digest).write(file, result.run)

        write_folder(Path(folder), result.run, asked, names, overwrite, write)
        if (Path(folder) / VERDICTS_FILE).exists():
            from radiosift.products.report.verdicts import show_verdicts_of

            show_verdicts_of(Path(folder), Path(folder), result)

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

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """Files go by their paths, and an input that is in memory goes whole."""
        held: list[np.ndarray] = []
        self._measurements().write(file := io.BytesIO(), self.run, held)
        tables = self.catalogue, self.component_table
        return _unpickled, (file.getvalue(), held, self.run, *tables, self.write_extras)

    def _measurements(self, digest: str | None = None) -> Measurements:
        search = self.search
        if search.targets is not None:
            # A user's table may hold anything, so the catalogue that was made of it is stored.
            search = replace(search, targets=self.of_search(search, self.run).catalogue)
        return Measurements(search, self.ids, digest)

    def _in_step(self) -> Self:
        """Follow the catalogue, if its owner has sorted it or taken rows out."""
        if np.array_equal(self.catalogue.columns.get("id", self.ids), self.ids):
            return self
        return as_edited(self.of_search(self.search, self.run), self.catalogue, "the catalogue")

    def _refuse_cube(self) -> None:
        if self.mode != CONTINUUM:
            raise InputError(
                f"{self.cube.name} was searched as a spectral-line cube, so it has no background "
                "map. Use `noise_map`."
            )

    def _refuse_image(self, wanted: str, products: str) -> None:
        if self.mode == CONTINUUM:
            raise InputError(
                f"{self.cube.name} was searched as a continuum image, so it has no {wanted}. "
                f"Try write(folder, products={products!r})."
            )

    @cached_property
    def _cutouts(self) -> "SourceCutouts":
        from radiosift.products.line.cutouts import SourceCutouts

        return SourceCutouts(self._in_step())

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


def _catalogue(build: Callable[[], QTable], targets: Any) -> QTable:
    """A search that was stored has its finished catalogue in place of any targets."""
    return targets.copy() if isinstance(targets, QTable) else with_targets(build(), targets)


def _unpickled(
    archive: bytes,
    held: list[np.ndarray],
    run: dict[str, Any],
    catalogue: QTable,
    components: QTable | None,
    write_extras: Callable[[Path], None] | None,
) -> Result:
    stored = Measurements.read(
        io.BytesIO(archive), lambda each: [each.path] if each.path else [], held
    )
    result = only_rows(Result.of_search(stored.search, run), stored.ids)
    result = replace(result, run=run, component_table=components, write_extras=write_extras)
    # Not through `replace`, which would take a sorted catalogue's ids for those of the sources.
    object.__setattr__(result, "catalogue", catalogue)
    return result
