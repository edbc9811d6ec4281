"""Quick-look dirty images from visibilities."""

from radiosift.imaging.dirty import Imaged, image

__all__ = ["Imaged", "image"]
