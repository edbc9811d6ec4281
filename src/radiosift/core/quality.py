"""The flags of a catalogue's rows."""

import enum

import numpy as np

LIMIT_SIGMA = 3.0
"""A forced measurement below this is an upper limit, and this much above it is the limit."""


class Quality(enum.IntFlag):
    """Bit values are part of the catalogue format: append, never renumber."""

    SKY_EDGE = 1
    BAND_EDGE = 2
    TOUCHES_BLANK = 4
    BLENDED = 8
    ON_CONTINUUM = 16
    FROM_PIXELS = 32
    UNRESOLVED = 64
    FORCED = 128
    UPPER_LIMIT = 256
    SHARED = 512
    RESCUED = 1024


def shared_flags(counterpart: np.ndarray) -> np.ndarray:
    """Give SHARED to the targets whose source, a number from 0, is another's too."""
    _, source, counts = np.unique(counterpart, return_inverse=True, return_counts=True)
    return ((counts[source] > 1) & (counterpart >= 0)) * int(Quality.SHARED)
