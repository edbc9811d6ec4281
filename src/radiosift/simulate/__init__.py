"""Mock cubes with their truth. Images are in `continuum`."""

from radiosift.simulate.artefacts import Artefacts
from radiosift.simulate.mock import Mock
from radiosift.simulate.population import Population
from radiosift.simulate.presets import PRESETS, preset
from radiosift.simulate.telescope import Telescope

__all__ = ["PRESETS", "Artefacts", "Mock", "Population", "Telescope", "preset"]
