"""Named kinds of mock image."""

from dataclasses import replace

from radiosift.errors import InputError
from radiosift.simulate.continuum.faults import ImageArtefacts
from radiosift.simulate.continuum.mock import MockImage
from radiosift.simulate.continuum.shapes import Group
from radiosift.simulate.continuum.templates import RadioGalaxy
from radiosift.simulate.continuum.varied import varied_image
from radiosift.simulate.telescope import Telescope

_CONTINUUM = MockImage(
    shape=(2048, 2048),
    telescope=Telescope(
        beam_pix=4.0, pixel_arcsec=1.5, channel_hz=1e8, rms_jy=1e-4, noise_power=1.0, cutoff=1.6
    ),
    groups=(
        Group("point", 1500, slope=0.69),
        Group("double", 40, snr=(8, 100), slope=0.3, size=(1.2, 5)),
        Group("triple", 40, snr=(8, 100), slope=0.3, size=(1.2, 5)),
        Group("resolved", 100, snr=(4, 100), size=(0.7, 3)),
        Group("diffuse", 40, snr=(1, 4), slope=0, size=(4, 8)),
        Group("bright", 6, snr=(1000, 5000), slope=0),
    ),
    artefacts=ImageArtefacts(edge_noise=1.5, raised_noise=2.0),
)
# SKA Challenge 1 at 560 MHz and 1000 hours: 400,000 sources per square degree above the noise.
_DEEP = MockImage(
    shape=(1024, 1024),
    telescope=Telescope(
        beam_pix=1.5 / 0.60425,
        pixel_arcsec=0.60425,
        channel_hz=168e6,
        frequency_hz=560e6,
        rms_jy=255e-9,
        noise_power=1.2,
        cutoff=1.6,
    ),
    groups=(
        # The challenge draws small galaxies as Gaussians, and the rest as exponential discs.
        Group("resolved", 10800, (1, 2e4), 0.8, size=(0.2, 1.6), by_flux=True),
        Group("resolved", 600, (3, 2e4), 0.7, size=(2.0, 6.0), variety=1.0, by_flux=True),
        Group("point", 200, (1, 1e5), 0.5),
        Group("double", 15, (10, 1e5), 0.35, (0.3, 3), (0.4, 2), variety=0.7, by_flux=True),
        Group("triple", 15, (10, 1e5), 0.35, (0.3, 3), (0.4, 2), variety=0.7, by_flux=True),
    ),
)
_FIXED = {"continuum": _CONTINUUM, "deep": _DEEP}
IMAGE_PRESETS = (*_FIXED, "varied")

_BANDWIDTH = 0.5
# Pixels are made a strip at a time, but every source is held at once.
_MOST_CHANNELS, _LONGEST_SIDE, _MOST_SOURCES = 256, 65_536, 2_000_000


def image_preset(
    kind: str,
    shape: tuple[int, int] | None = None,
    *,
    seed: int = 0,
    channels: int = 1,
    templates: tuple[RadioGalaxy, ...] = (),
) -> MockImage:
    """A mock image of a named kind, whose counts grow with its area.

    Given `templates`, real galaxies take the place of half of the doubles and triples. Several
    `channels` share a band half as wide as its central frequency.
    """
    if (shape and min(shape) < 16) or seed < 0:
        raise InputError("A mock image needs at least 16 pixels a side, and no negative seed.")
    if shape and max(shape) > _LONGEST_SIDE:
        raise InputError(f"A mock image has at most {_LONGEST_SIDE} pixels a side. Ask for less.")
    if not 1 <= channels <= _MOST_CHANNELS:
        raise InputError(f"A mock image has 1 to {_MOST_CHANNELS} channels, not {channels}.")
    if kind == "varied":
        mock = varied_image(seed, shape or (1024, 1024), templates)
    else:
        mock = _resized(_FIXED[kind], shape or _FIXED[kind].shape, templates)
    if sum(group.count for group in mock.groups) > _MOST_SOURCES:
        raise InputError(f"This mock would have over {_MOST_SOURCES:,} sources. Make it smaller.")
    if channels > 1:
        width_hz = _BANDWIDTH * mock.telescope.frequency_hz / channels
        mock = replace(mock, telescope=replace(mock.telescope, channel_hz=width_hz))
    return replace(mock, channels=channels, seed=seed)


def _resized(
    mock: MockImage, shape: tuple[int, int], templates: tuple[RadioGalaxy, ...]
) -> MockImage:
    area = shape[0] * shape[1] / (mock.shape[0] * mock.shape[1])
    groups = [replace(group, count=round(group.count * area)) for group in mock.groups]
    for number, group in enumerate(tuple(groups)):
        if templates and group.kind in ("double", "triple"):
            groups[number] = replace(group, count=group.count - group.count // 2)
            extent = 2.5 * group.size[0], 2.5 * group.size[1]
            groups.append(
                replace(
                    group, kind="real", count=group.count // 2, size=extent, templates=templates
                )
            )
    return replace(mock, shape=shape, groups=tuple(groups))
