"""Baselines that were fitted around obvious sources, with those sources masked."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from radiosift.core.windows import Boxes, Window, within
from radiosift.line.noise.continuum import basis


@dataclass(frozen=True)
class BaselinePatch:
    """In its window, this replaces whatever baseline the search fitted without a mask.

    Attributes
    ----------
    ripple : ndarray, shape (channel,)
        What all its pixels share.
    terms : ndarray, shape (term, y, x)
        The coefficients of each pixel's continuum. There are no terms if none has any.
    """

    window: Window
    ripple: np.ndarray
    terms: np.ndarray

    @property
    def is_zero(self) -> bool:
        return not (len(self.terms) or self.ripple.any())

    def has_terms_in(self, window: Window) -> bool:
        _, y, x = within(window, self.window)
        return bool(len(self.terms) and self.terms[:, y, x].any())

    def values(self, window: Window) -> np.ndarray:
        """For part of the patch. The result broadcasts to that part's shape."""
        z, y, x = within(window, self.window)
        values = self.ripple[z, None, None]
        if not len(self.terms):
            return values
        along = basis(np.linspace(-1, 1, len(self.ripple))[z], len(self.terms))
        return values + np.tensordot(along.astype(np.float32), self.terms[:, y, x], 1)


@dataclass(frozen=True)
class BaselinePatches:
    """Where two overlap, the later one holds."""

    patches: list[BaselinePatch] = field(default_factory=list)

    @cached_property
    def _boxes(self) -> Boxes:
        return Boxes([each.window for each in self.patches])

    def meeting(self, window: Window) -> list[tuple[BaselinePatch, Window]]:
        """Each patch that meets a window, with the part that they share."""
        return [(self.patches[number], part) for number, part in self._boxes.meeting(window)]

    def has_continuum(self, window: Window) -> bool:
        return any(patch.has_terms_in(part) for patch, part in self.meeting(window))
