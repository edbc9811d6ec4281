"""The layout of the continuum network's inputs and outputs."""

import enum


class Kind(enum.IntEnum):
    COMPACT = 0
    EXTENDED = 1
    ARTEFACT = 2


NEIGHBOURS = 6
OWN, LINK, CONTEXT = 40, 26, 3
"""How many features there are. A link's first three are its offset and whether it exists."""
SIGNIFICANCE = 8
"""The feature that rises in step with signal-to-noise, until that is beyond doubt."""
SCORE, CROWDING = 0, 1
KINDS = slice(2, 2 + len(Kind))
LINKS = slice(KINDS.stop, KINDS.stop + NEIGHBOURS)
"""The answers. The log-odds of being real are SCORE + CROWDING, of which the second depends only
on the image as a whole. LINKS are the log-odds of being one source with each neighbour."""
