"""Mock continuum images with their truth."""

from radiosift.simulate.continuum.faults import ImageArtefacts
from radiosift.simulate.continuum.mock import MockImage
from radiosift.simulate.continuum.presets import IMAGE_PRESETS, image_preset
from radiosift.simulate.continuum.shapes import Group
from radiosift.simulate.continuum.templates import RadioGalaxy, read_first, read_radio_galaxies
from radiosift.simulate.continuum.varied import varied_image

__all__ = [
    "IMAGE_PRESETS",
    "Group",
    "ImageArtefacts",
    "MockImage",
    "RadioGalaxy",
    "image_preset",
    "read_first",
    "read_radio_galaxies",
    "varied_image",
]
