"""The whole job: open the input, start the workers, and run the search that suits it."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from astropy import units as u

from radiosift.beam import Beam
from radiosift.detect.reliability import check_reliability
from radiosift.io.opening import CubeLike, open_cube
from radiosift.noise.given import Noise
from radiosift.pipeline.request import NETWORK, Request, TableLike
from radiosift.pipeline.result import Result
from radiosift.pipeline.saved import SavedTasks
from radiosift.pipeline.workers import Progress, start_workers
from radiosift.products.choices import products_for
from radiosift.products.findings import LINE

if TYPE_CHECKING:
    from distributed import Client


def find(
    source: CubeLike,
    *,
    beam: str | u.Quantity | Beam | None = None,
    rest_frequency: str | u.Quantity | None = None,
    noise: Noise | None = None,
    primary_beam: str | os.PathLike[str] | None = None,
    region: str | None = None,
    discard: int | None = None,
    layers: int | None = None,
    negative: bool = False,
    at: TableLike | None = None,
    reliability: float = 0.95,
    model: str | os.PathLike[str] | None = None,
    method: str = NETWORK,
    mode: str | None = None,
    device: str | None = None,
    threads: int | None = None,
    memory: str | int | None = None,
    client: "Client | str | None" = None,
    resume: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Find and measure the sources in a spectral-line cube or a continuum image.

    Parameters
    ----------
    source : path, HDU, SpectralCube or Cube
        A file in any format that `open_cube` reads, or a cube or image in memory.
    beam, rest_frequency : str or Quantity, optional
        What the file lacks or has wrong; see `open_cube`.
    noise : path, number or Quantity, optional
        A FITS map or cube of how the noise varies, or a level to use in place of the measured one.
    primary_beam : path, optional
        A FITS map or cube of the telescope's response, if the data are not yet divided by it.
    region : str, optional
        Where to search, as inclusive ranges: ``"x=0:499,v=:-300,v=300:"``.
    discard, layers : int, optional
        Search this wavelet level, and this many quality layers of a JPEG2000 file. By default, the
        coarsest level that loses nothing, and all layers. Measurement always reads everything.
    negative : bool
        Also list negative sources, such as absorption, with negative fluxes.
    at : path or Table, optional
        Give a row for each of these positions instead: a measurement, or an upper limit.
    reliability : float
        The expected share of real rows. A lower value gives a longer list in the same order,
        though never a row with a probability under 0.3.
    model : path, optional
        A folder made by ``radiosift train finder``.
    method : {"network", "threshold"}
        For images. "threshold" lists islands of significant emission, without a network.
    mode : {"line", "continuum"}, optional
        By default, continuum if there is one channel or channels are over 200 km/s wide.
    device : str, optional
        Where the network runs: "cpu", "openvino", "openvino:gpu", "openvino:npu", "cuda", "mps",
        or a list such as "cuda:0,cuda:1". By default, the fastest that is installed.
    threads : int, optional
        All available cores by default. The catalogue does not depend on it.
    memory : str or int, optional
        The most that the search may use, such as "2GB"; on a cluster, in each worker.
    client : dask.distributed.Client or str, optional
        A cluster, or its scheduler's address. Its workers must see the input at the same path.
    resume : path, optional
        A folder in which finished work is saved, and found by a later call. It is yours to delete.
    progress : callable, optional
        Called with a stage's name, its finished tasks and its total.
    """
    request = Request(
        source=source,
        beam=beam,
        rest_frequency=rest_frequency,
        noise=noise,
        primary_beam=primary_beam,
        region=region,
        discard=discard,
        layers=layers,
        negative=negative,
        at=at,
        reliability=reliability,
        model=model,
        method=method,
        mode=mode,
        device=device,
    )
    return answer(
        request, (), threads=threads, memory=memory, client=client, resume=resume, progress=progress
    )


def answer(
    request: Request,
    products: Iterable[str],
    *,
    threads: int | None = None,
    memory: str | int | None = None,
    client: "Client | str | None" = None,
    resume: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Result:
    """`find`. Any `products` that the input cannot give are refused before the search."""
    check_reliability(request.reliability)
    cube = open_cube(request.source, beam=request.beam, rest_frequency=request.rest_frequency)
    mode = request.mode_for(cube)
    products_for(products, mode, cube)
    saved = None if resume is None else SavedTasks(resume, request.identity())
    # Each kind of search imports only what it needs.
    if mode == LINE:
        from radiosift.pipeline.lines import find_lines as search
    else:
        from radiosift.pipeline.images import find_in_image as search

    with start_workers(threads, progress, memory=memory, client=client, saved=saved) as workers:
        workers.share_memory(cube)
        return search(cube, request, workers)
