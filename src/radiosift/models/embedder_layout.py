"""What the embedder sees, and the layout of its answer."""

from radiosift.models.card import SHIPPED

DEFAULT_EMBEDDER = SHIPPED / "embedder-1"

SIDE = 96
"""Of a picture, whose values run from 0 to 1."""

FINENESS = 0
"""The logarithm of the picture's width, in units of about TYPICAL_BEAMS beams."""

TYPICAL_BEAMS = 9.0

EMBEDDING = slice(1, 49)
OUTPUTS = EMBEDDING.stop
