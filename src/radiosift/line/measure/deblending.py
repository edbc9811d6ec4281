"""Decide which candidates in an island are galaxies, and which are parts of one."""

from dataclasses import dataclass

import numpy as np

from radiosift.core.beam import ellipse_axes, gaussian_area
from radiosift.core.grid import BEAM_PIX, Grid
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.line.measure.apertures import apparent_ellipse, distance2, window_around
from radiosift.line.measure.connected import connected
from radiosift.line.measure.islands import Island, cube_places, is_extended
from radiosift.line.noise.model import NoiseModel
from radiosift.line.source import Candidate

# A separate galaxy is joined to brighter ones only below this share of its own peak, and this many
# sigma under it. The clumps of a large disc are far more distinct than the horns of a small one.
_COMPACT_VALLEY, _EXTENDED_VALLEY = (0.6, 3.0), (0.25, 6.0)
# A clump on the face of a galaxy with less than this share of its flux is part of it.
_CLUMP_SHARE = 0.25
# Beyond the face, the same goes for a clump that is connected and as faint as this.
_TAIL_SHARE = 0.03
# The face, and the outskirts, reach this many standard deviations of the galaxy's light.
_FACE, _OUTSKIRTS = 2.6, 4.4
# The network's word that a compact source is a galaxy counts from this score.
_CERTAIN_SCORE = 7.0
_LOWEST_LEVEL = 1e-3


@dataclass(frozen=True)
class Segment:
    """A galaxy's share of an island."""

    candidate: Candidate
    mask: np.ndarray


class MomentEllipse:
    """Where some emission lies: an ellipse on the sky, and a range of channels. On the grid."""

    def __init__(self, island: Island, mask: np.ndarray) -> None:
        places = np.argwhere(mask)[:, ::-1] + [part.start for part in island.window[::-1]]
        weights = np.maximum(island.smooth[mask], 1e-3)
        self.flux = float(weights.sum())
        self.centre = weights @ places / self.flux
        offsets = places[:, :2] - self.centre[:2]
        covariance = (offsets.T * weights) @ offsets / self.flux + np.eye(2)
        self._precision = np.linalg.inv(covariance)
        self.is_large = FWHM_PER_SIGMA * ellipse_axes(covariance)[0] > 3.4 * BEAM_PIX
        self.integrated_flux = self.flux * island.scale
        self._channels = places[:, 2].min(), places[:, 2].max()

    def distance(self, xyz: np.ndarray) -> float:
        """In standard deviations on the sky; infinite in other channels."""
        if not self._channels[0] - 2 <= xyz[2] <= self._channels[1] + 2:
            return np.inf
        offset = xyz[:2] - self.centre[:2]
        return float(np.sqrt(offset @ self._precision @ offset))


def deblend(island: Island, members: list[Candidate], grid: Grid) -> list[Segment]:
    """Share an island among those of its candidates, brightest first, that are galaxies."""
    if len(members) == 1:
        return [Segment(members[0], island.mask)]
    if not any(is_extended(member.line) for member in members):
        certain = [member for member in members if member.score > _CERTAIN_SCORE]
        if len(certain) > 1 and (parts := _share_by_model(island, certain, grid)):
            return parts
    cores = _separate_cores(island, members, grid)
    while len(cores) > 1:
        parts = _share(island, cores)
        faces = [MomentEllipse(island, part.mask) for part in parts]
        hosts = [_host(number, parts, faces, grid) for number in range(len(parts))]
        if all(host is None for host in hosts):
            return parts
        for number in np.argsort([face.flux for face in faces]):
            if (host := hosts[number]) is not None:
                cores[host] = Segment(cores[host].candidate, cores[host].mask | cores[number].mask)
        cores = [core for core, host in zip(cores, hosts, strict=True) if host is None]
    return [Segment(members[0], island.mask)]


def _share_by_model(island: Island, members: list[Candidate], grid: Grid) -> list[Segment]:
    """Compact galaxies too close to show a valley: each voxel goes to the one brightest there."""
    places, brightness = cube_places(island.window, grid), []
    for member in members:
        line = member.line
        sky, spectral = distance2(line, grid, *places)
        area = gaussian_area(apparent_ellipse(line, grid))
        brightness.append(
            np.log(abs(line.integrated_flux.value) / line.w20.value / area)
            - 4 * np.log(2) * sky
            - 2 * spectral**3
        )
    owner = np.argmax(brightness, axis=0)
    parts = [
        Segment(member, island.mask & (owner == number)) for number, member in enumerate(members)
    ]
    return [part for part in parts if part.mask.any()]


def _separate_cores(island: Island, members: list[Candidate], grid: Grid) -> list[Segment]:
    """The bright part of each candidate that a deep enough valley parts from all brighter ones."""
    smooth = np.where(island.mask, island.smooth, 0)
    summits = [_summit(island, smooth, grid.from_cube(member.peak_xyz)) for member in members]
    extended = any(is_extended(member.line) for member in members)
    share, depth = _EXTENDED_VALLEY if extended else _COMPACT_VALLEY
    cores: list[Segment] = []
    claimed = np.zeros(smooth.shape, bool)
    for number in np.argsort([-smooth[summit] for summit in summits], kind="stable"):
        summit = summits[number]
        if claimed[summit] or smooth[summit] <= _LOWEST_LEVEL:
            continue
        level = max(min(share * smooth[summit], smooth[summit] - depth), _LOWEST_LEVEL)
        core = connected(smooth > level, summit)
        if not (core & claimed).any():
            cores.append(Segment(members[number], core))
            claimed |= core
    return cores


def _summit(island: Island, smooth: np.ndarray, grid_xyz: np.ndarray) -> tuple[int, ...]:
    """The brightest voxel near a place."""
    corner = [part.start for part in island.window]
    index = np.clip(np.rint(grid_xyz[::-1]).astype(int) - corner, 0, np.array(smooth.shape) - 1)
    low = np.maximum(index - [2, 1, 1], 0)
    near = smooth[tuple(map(slice, low, np.add(index, [3, 2, 2])))]
    return tuple(low + np.unravel_index(np.argmax(near), near.shape))


def _share(island: Island, cores: list[Segment]) -> list[Segment]:
    """Grow the cores downhill until they fill the island."""
    owner = np.zeros(np.add(island.mask.shape, 2), np.int16)
    inner = (slice(1, -1),) * 3
    for number, core in enumerate(cores, 1):
        owner[inner][core.mask] = number
    height = np.pad(np.where(island.mask, np.maximum(island.smooth, 0.5), 0), 1).ravel()
    flat = owner.ravel()
    steps = np.array(
        [sign * stride // owner.itemsize for stride in owner.strides for sign in (-1, 1)]
    )
    waiting = np.flatnonzero((height > 0) & (flat == 0))
    for level in [*np.geomspace(height.max() / 2, 2, 10), 0]:
        ready = waiting[height[waiting] > level]
        while len(ready):
            neighbours = ready[:, None] + steps
            best = np.argmax(height[neighbours] * (flat[neighbours] > 0), axis=1)
            flat[ready] = flat[neighbours[np.arange(len(ready)), best]]
            if not flat[ready].any():
                break
            ready = ready[flat[ready] == 0]
        waiting = waiting[flat[waiting] == 0]
    flat[waiting] = 1
    return [Segment(core.candidate, owner[inner] == number) for number, core in enumerate(cores, 1)]


def _host(number: int, parts: list[Segment], faces: list[MomentEllipse], grid: Grid) -> int | None:
    """The brighter part to which this one belongs, if it is no galaxy of its own."""
    mine, line = faces[number], parts[number].candidate.line
    brighter = [
        other for other, face in enumerate(faces) if (face.flux, other) > (mine.flux, number)
    ]
    for other in sorted(brighter, key=lambda other: -faces[other].flux):
        share, theirs = mine.flux / faces[other].flux, parts[other].candidate.line
        gap = np.hypot(*((line.xyz - theirs.xyz)[:2] / grid.step))
        # The network sees that a peak is part of something large, even if not where that ends.
        large = is_extended(line) and is_extended(theirs)
        on_face = faces[other].distance(mine.centre) < _FACE
        if (
            (on_face and share < (2 if faces[other].is_large else 1) * _CLUMP_SHARE)
            or (large and gap < 0.8 * (line.major.value + theirs.major.value))
            or (share < _TAIL_SHARE and faces[other].is_large)
        ):
            return other
    return None


def is_outlying_clump(candidate: Candidate, face: MomentEllipse, noise: NoiseModel) -> bool:
    """Whether a faint candidate that is not joined to a large galaxy lies in its disc."""
    line = candidate.line
    distance = face.distance(noise.grid.from_cube(line.xyz))
    if not face.is_large or distance > _OUTSKIRTS:
        return False
    rms = noise.rms(window_around(line.xyz, np.zeros(3), noise.grid.cube.shape)).item()
    return (
        abs(line.integrated_flux.value)
        < (_CLUMP_SHARE if distance < _FACE else _TAIL_SHARE) * face.integrated_flux * rms
    )
