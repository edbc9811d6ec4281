"""What `radiosift.find` returns."""

import os
from collections.abc import Iterable
from pathlib import Path

from radiosift.products.findings import Findings
from radiosift.products.folder import DEFAULT_PRODUCTS, write_folder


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
