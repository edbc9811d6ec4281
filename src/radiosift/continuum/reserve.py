"""What an image's search keeps, so that its list can be cut again without a new search."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiosift.continuum.candidate_list import ImageCandidateList
from radiosift.continuum.measure.segmentation import PatchMap
from radiosift.continuum.measure.sources import ImageSources, measure_sources
from radiosift.continuum.noise.maps import ImageNoise


@dataclass(frozen=True)
class ImageReserve:
    """The sources that a lower reliability would list. They have no masks yet.

    Attributes
    ----------
    ranks : ndarray
        The place among the candidates of each listed source, and then of each of these. A candidate
        whose flux is unknown has none.
    """

    unlisted: ImageCandidateList
    ranks: np.ndarray
    patches: PatchMap

    @classmethod
    def cut(
        cls, usable: ImageCandidateList, ranks: np.ndarray, patches: PatchMap, count: int
    ) -> tuple[ImageCandidateList, Self]:
        """Part the sources that are among the first `count` candidates from the reserve."""
        listed, unlisted = np.split(np.arange(len(ranks)), [np.searchsorted(ranks, count)])
        return usable.taken(listed), cls(usable.taken(unlisted), ranks, patches)

    def cut_again(
        self, sources: ImageSources, noise: ImageNoise, count: int
    ) -> tuple[ImageSources, Self]:
        """Neighbours share out their pixels, so another list needs its masks made anew."""
        if np.searchsorted(self.ranks, count) == len(sources):
            return sources, self
        later = self.unlisted.components.copy()
        later["source"] += len(sources)
        usable = ImageCandidateList(
            np.append(sources.rows, self.unlisted.sources), np.append(sources.gaussians, later)
        )
        listed, reserve = self.cut(usable, self.ranks, self.patches, count)
        return measure_sources(listed.sources, listed.components, noise, self.patches), reserve


def only_sources(sources: ImageSources, kept: np.ndarray) -> ImageSources:
    """Keep the rows where `kept` is true, as they were measured. The others become unlisted."""
    row = np.where(kept, np.cumsum(kept) - 1, -1)
    gaussians, runs = sources.gaussians.copy(), sources.runs.copy()
    for records in (gaussians, runs):
        records["source"] = row[records["source"]]
    listed, index = gaussians["source"] >= 0, sources.spectral_index
    return replace(
        sources,
        rows=sources.rows[kept],
        gaussians=gaussians[listed],
        islands=sources.islands[listed],
        unlisted=np.append(sources.unlisted, gaussians[~listed]),
        runs=runs[runs["source"] >= 0],
        flood_flux=sources.flood_flux[:, kept],
        spectral_index=None if index is None else index[:, kept],
    )
