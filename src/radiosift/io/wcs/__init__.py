"""Coordinates, beams and units, read from headers and written to them."""
