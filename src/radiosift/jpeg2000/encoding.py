"""Encode a cube's blocks on all cores, in the order in which they are written."""

import math
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np

from radiosift.core.cube import Cube
from radiosift.jpeg2000.codecs import Encoded, Encoder
from radiosift.jpeg2000.markers import Size
from radiosift.jpeg2000.quality import widened

_TASK_VOXELS = 2**20
_VOXELS_WORTH_PROCESSES = 2**23


def encode_blocks(
    cube: Cube, size: Size, encoder: Encoder, workers: int
) -> Generator[Encoded, None, None]:
    waiting: deque[Future[list[Encoded]]] = deque()
    with _executor(encoder, workers, math.prod(cube.shape)) as pool:
        for planes in _tasks(cube, size):
            waiting.append(pool.submit(encoder.encode_all, planes))
            if len(waiting) > 2 * workers:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()


def _executor(encoder: Encoder, workers: int, voxels: int) -> Executor:
    if encoder.high_throughput or workers == 1 or voxels < _VOXELS_WORTH_PROCESSES:
        return ThreadPoolExecutor(workers)
    # Pillow holds the interpreter lock. Unlike the standard library's processes, loky's do not
    # run the caller's script again.
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(workers)


def _tasks(cube: Cube, size: Size) -> Iterator[list[np.ndarray]]:
    for tile in range(size.tiles):
        area = size.tile_area(tile)
        step = max(_TASK_VOXELS // math.prod(area.shape), 1)
        for z in range(0, cube.shape[0], step):
            slab = cube.read((slice(z, z + step), slice(area.y0, area.y1), slice(area.x0, area.x1)))
            yield [widened(plane, area.shape) for plane in slab]
