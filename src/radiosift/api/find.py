"""The whole job: open the input, start the workers, and run the search that suits it."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from astropy import units as u

from radiosift.api.record import run_record
from radiosift.api.result import Result
from radiosift.api.step_results import Detections, as_mask
from radiosift.api.targets import Targets, as_table
from radiosift.core.cube import Cube
from radiosift.core.reliability import check_reliability
from radiosift.execution.checkpoints import Checkpoints
from radiosift.execution.request import LINE, NETWORK, Request, doubts_on_mode
from radiosift.execution.workers import Progress, Workers, start_workers
from radiosift.io.inputs import unchanged
from radiosift.io.masks import MaskLike
from radiosift.io.noise_and_primary_beam import Noise
from radiosift.io.opening import BeamLike, CubeLike
from radiosift.io.region import RegionLike
from radiosift.io.searched_area import SearchedArea
from radiosift.models.card import FINDER, GFINDER, IMAGE_FINDER
from radiosift.products.choices import products_for
from radiosift.products.columns import explain_masking

if TYPE_CHECKING:
    from distributed import Client

# By the model's architecture. Each search is imported only if it is used.
_SEARCHES = {
    FINDER: "radiosift.line.search:search_cube",
    IMAGE_FINDER: "radiosift.continuum.search:search_image",
    GFINDER: "radiosift.baselines.gfinder.search:search_cube",
}


def find(
    source: CubeLike,
    *,
    beam: BeamLike | None = None,
    rest_frequency: str | u.Quantity | None = None,
    stokes: str | None = None,
    noise: Noise | None = None,
    primary_beam: CubeLike | None = None,
    region: RegionLike | None = None,
    mask: MaskLike | Detections | Result | None = None,
    discard: int | None = None,
    layers: int | None = None,
    negative: bool = False,
    at: "Targets | None" = None,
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
    source : path, HDU, array, SpectralCube or Cube
        A file in any format that `open_cube` reads, or a cube or image in memory.
    beam, rest_frequency : str, Quantity or radio_beam.Beam, optional
        What the file lacks or has wrong; see `open_cube`.
    stokes : str, optional
        The polarisation to search, if not I. Q, U and V are searched in both signs.
    noise : path, HDU, array, number or Quantity, optional
        A map or cube of how the noise varies, or a level to use in place of the measured one.
    primary_beam : path, HDU or array, optional
        A map or cube of the telescope's response, if the data are not yet divided by it.
    region : str, path, slices or regions, optional
        Where to search: a DS9 or CRTF file, shapes of the `regions` package, slices, inclusive
        ranges such as ``"x=0:499,v=:-300,v=300:"``, or a list of several.
    mask : path, HDU, array, Detections or Result, optional
        Give a row for each label of this mask instead, with that `id`. It is on the input's grid.
        A mask of zeros and ones is first split into islands.
    discard, layers : int, optional
        Search this wavelet level, and this many quality layers of a JPEG2000 file. By default, the
        coarsest level that loses nothing, and all layers. Measurement always reads everything.
    negative : bool
        Also list negative sources, such as absorption, with negative fluxes.
    at : path, Table, SkyCoord or Result, optional
        Give a row for each of these positions instead: a measurement, or an upper limit. The
        sources of a results folder or a Result are measured with their places and shapes held.
    reliability : float
        The expected share of real rows. A lower value gives a longer list in the same order,
        though never a row with a probability under 0.3.
    model : path, optional
        A folder made by ``radiosift train finder``.
    method : {"network", "threshold"}
        "threshold" lists islands of significant emission, without a network.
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
        stokes=stokes,
        noise=noise,
        primary_beam=primary_beam,
        region=region,
        mask=as_mask(mask),
        discard=discard,
        layers=layers,
        negative=negative,
        at=None if at is None else as_table(at),
        reliability=reliability,
        model=model,
        method=method,
        mode=mode,
        device=device,
    )
    return run_search(
        request, (), threads=threads, memory=memory, client=client, resume=resume, progress=progress
    )


def run_search(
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
    checkpoints: Checkpoints | None = None
    with unchanged(request.files(), lambda: checkpoints.discard() if checkpoints else None):
        cube = request.open()
        products_for(products, request.mode_for(cube), cube)
        checkpoints = None if resume is None else Checkpoints(resume, request.identity())
        with start_workers(
            threads, progress, memory=memory, client=client, checkpoints=checkpoints
        ) as workers:
            workers.share_memory(cube)
            return search_with(workers, cube, request)


def search_with(workers: Workers, cube: Cube, request: Request) -> Result:
    """Search a cube that is open, on workers that are running."""
    request = request.signs_for(cube)
    search = resolve_name(_SEARCHES[request.architecture_for(cube)])(cube, request, workers)
    return result_of(search, cube, request, workers)


def result_of(search: Any, cube: Cube, request: Request, workers: Workers) -> Result:
    """Make the tables and the record of a CubeSearch or an ImageSearch."""
    if request.mode_for(cube) == LINE:
        measured, probability = cube, search.probability
    else:
        measured, probability = search.noise.cube, search.sources.rows["probability"]
    notes = (
        explain_masking(measured) + search.notes + (search.targets.notes if search.targets else [])
    )
    notes += doubts_on_mode(cube) if request.mode is None else []
    run = run_record(
        request, cube, search.model, workers, probability, search.considered, search.details, notes
    )
    return Result.of_search(replace(search, area=SearchedArea.of(request.region, cube)), run)
