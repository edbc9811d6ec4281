"""What `radiosift.find` returns."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from astropy.io import fits
from astropy.table import QTable

from radiosift.errors import InputError
from radiosift.io.headers import to_header
from radiosift.products.cutouts import Cutouts
from radiosift.products.findings import Findings
from radiosift.products.folder import DEFAULT_PRODUCTS, write_folder
from radiosift.products.maps import FieldMaps, MomentImages
from radiosift.products.spectra import measure_spectrum, spectrum_table


class Result(Findings):
    """The catalogue of a search, with each source's mask and the record of the run."""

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
        if order not in (0, 1, 2):
            raise InputError(f"There is no moment {order!r}. Choose 0, 1 or 2.")
        images = MomentImages(self.cube)
        if source is None:
            data, cards = images.of_field(self._field)[order]
        else:
            data, cards = images.of_source(self._cutouts.read(source))[order]
        return fits.PrimaryHDU(data.copy(), to_header(cards))

    def spectrum(self, *, source: int) -> QTable:
        """The spectrum of the source with this `id`, with line-free channels on both sides."""
        return spectrum_table([measure_spectrum(self._cutouts.read(source))], self.cube)

    @cached_property
    def _cutouts(self) -> Cutouts:
        return Cutouts(self)

    @cached_property
    def _field(self) -> FieldMaps:
        field = FieldMaps(MomentImages(self.cube).scale, self.cube.shape)
        for cutout in self._cutouts:
            field.add(cutout)
        return field
