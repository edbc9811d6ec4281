"""The evidence that two groups of Gaussians are one source, as the association model takes it.

It is of four kinds: emission between them, their alignment and likeness, the symmetry that they
make with a third, and how often this field would give such a pair by chance. Nothing depends on
which way is north, or on handedness.
"""

import numpy as np

from radiosift.continuum.associate.groups import Groups
from radiosift.continuum.records import AREA_FLOOR, DIRECTIONS
from radiosift.core.gaussians import determinants, shape_axes, squared_distance
from radiosift.core.neighbours import near_pairs
from radiosift.core.outcomes import OBVIOUS_SNR

_UNLIKELY = 0.1
# Ratios are taken as they are below this, and by their logarithm above it.
_SLIGHT = 0.1
# What could grow without bound is squashed, so that no brightness is beyond the training set.
_SOFTENING = 3.0


def evidence(
    groups: Groups, a: np.ndarray, b: np.ndarray, gap: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    """Describe the `asked` ones of all the `Groups.pairs`, as shape (asked, feature)."""
    chance = np.log(groups.chance(a, b))
    rival = np.zeros(len(groups))
    np.minimum.at(rival, np.append(a, b), np.tile(chance, 2))
    # A field of doubles has more close pairs than chance gives, and one of galaxies does not.
    clear = groups.snr > OBVIOUS_SNR
    paired = np.sum(clear[b] & (chance < np.log(_UNLIKELY))) + np.sum(clear & (groups.count > 1))
    area = np.log(determinants(groups.ellipse)) / 2
    field = [(paired + 1) / (clear.sum() + 1 / _UNLIKELY), np.log(groups.pieces.beams)]
    field.append(np.tanh(area[clear]).sum() / (clear.sum() + 2))

    a, b, gap, chance = a[asked], b[asked], gap[asked], chance[asked]
    offset, tops = groups.xy[b] - groups.xy[a], groups.pieces.fitted[groups.top]
    island, whole = groups.pieces.island[groups.top], tops["whole"]["xy"]
    twins = tops["point"][a] & tops["point"][b] & np.all(whole[a] == whole[b], axis=1)
    larger = np.searchsorted(np.sort(-area[clear]), -np.minimum(area[a], area[b]), "right")
    columns = [
        np.log1p(np.hypot(*offset.T)),
        np.log1p(squared_distance(offset, groups.ellipse[a] + groups.ellipse[b])),
        gap,
        (island[a] == island[b]) & (island[a] >= 0),
        (tops["patch"][a] == tops["patch"][b]) & (island[a] >= 0),
        (tops["basin"][a] == tops["basin"][b]) & (tops["basin"][a] >= 0),
        twins,
        twins * np.tanh(tops["pair_gain"][a] / OBVIOUS_SNR),
        np.log1p(np.log(groups.flux[a] / groups.flux[b])),
        np.abs(area[a] - area[b]),
        chance,
        chance - rival[a],
        chance - rival[b],
        np.log(groups.brighter[b]),
        np.log((larger + 1) / groups.pieces.beams),
        *_side(groups, a, offset),
        *_side(groups, b, -offset),
        *_third(groups, a, b, groups.xy[a] - offset, b),
        *_third(groups, a, b, groups.xy[b] + offset, a),
        *_third(groups, a, b, groups.xy[a] + offset / 2, b),
        *(np.full(len(a), each) for each in field),
    ]
    return np.column_stack(columns).astype(np.float32)


def _side(groups: Groups, own: np.ndarray, offset: np.ndarray) -> list[np.ndarray]:
    """What one of the pair is like, and how it lies with respect to its partner at `offset`."""
    fitted, heading = groups.pieces.fitted, np.arctan2(*offset.T[::-1])
    top, major, minor = groups.top[own], groups.major[own], groups.minor[own]
    stretch = np.arcsinh(np.log(major / minor) / _SLIGHT) * np.exp(
        2j * (groups.angle[own] - heading)
    )
    towards = np.rint(heading * DIRECTIONS / (2 * np.pi)).astype(int) % DIRECTIONS
    resolved = groups.mean(
        np.arcsinh(fitted["area"] / np.hypot(fitted["area_err"], AREA_FLOOR)) * ~fitted["point"]
    )
    # A long beam skews the frame, so a lobe's own shape is also taken as it is on the sky.
    to_sky = np.linalg.cholesky(groups.pieces.beam)
    long, short, angle = shape_axes(to_sky @ (groups.ellipse[own] - np.eye(2)) @ to_sky.T)
    along = np.cos(2 * (angle - np.arctan2(*(to_sky @ offset.T)[::-1])))
    return [
        along * (long - short) / np.sqrt(long**2 + _SLIGHT * np.trace(groups.pieces.beam)),
        np.tanh(np.log(groups.snr[own] / OBVIOUS_SNR) / _SOFTENING),
        np.arcsinh(np.log(major) / _SLIGHT),
        np.arcsinh(np.log(minor) / _SLIGHT),
        np.log(determinants(groups.ellipse[own]) / determinants(groups.own_ellipse[own])),
        np.log1p(squared_distance(offset, groups.ellipse[own])),
        stretch.real,
        np.abs(stretch.imag),
        resolved[own],
        1 / groups.count[own],
        fitted["point"][top],
        np.tanh(np.log1p(fitted["misfit"][top]) / _SOFTENING),
        np.log(fitted["excess"][top]),
        np.arcsinh(fitted["underlay"][top] / _SLIGHT) * ~fitted["in_pixels"][top],
        np.arcsinh(fitted["ridge"][top] / _SLIGHT),
        np.log(groups.pieces.company[top]),
        *np.tanh(fitted["rays"][top, towards].astype(np.float32) / _SOFTENING).T,
    ]


def _third(
    groups: Groups, a: np.ndarray, b: np.ndarray, places: np.ndarray, twin: np.ndarray
) -> np.ndarray:
    """How nearly another group lies at each place; and that, times its likeness to `twin`."""
    reach = np.hypot(*(groups.xy[a] - groups.xy[b]).T) / 2 + np.finfo(np.float32).eps
    pair, third = near_pairs(places, reach, groups.xy)
    other = (third != a[pair]) & (third != b[pair])
    pair, third = pair[other], third[other]
    near = (1 - np.hypot(*(groups.xy[third] - places[pair]).T) / reach[pair]) ** 2
    like = np.sqrt(groups.flux[third] / groups.flux[twin[pair]])
    large = groups.major[third] / groups.major[twin[pair]]
    found = np.zeros((2, len(a)))
    np.maximum.at(found[0], pair, near * np.tanh(groups.snr[third] / OBVIOUS_SNR))
    np.maximum.at(found[1], pair, near * np.minimum(like, 1 / like) * np.minimum(large, 1 / large))
    return found
