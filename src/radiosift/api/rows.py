"""Change which rows a search lists: cut its candidates again, or take some rows out."""

from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from astropy.table import QTable

from radiosift.api.record import count_sources
from radiosift.core.labels import uncovered
from radiosift.core.outcomes import Outcome, by_cut, considered
from radiosift.core.reliability import reliable_count
from radiosift.execution.request import CONTINUUM
from radiosift.io.tables.reading import column
from radiosift.line.source import Source
from radiosift.products.edits import edited_ids, with_edits

if TYPE_CHECKING:
    from radiosift.api.result import Result

AnyResult = TypeVar("AnyResult", bound="Result")


def cut_search(search: Any, mode: str, reliability: float) -> Any:
    """Give the `CubeSearch` or `ImageSearch` that this reliability would have given."""
    candidates = search.considered.copy()
    probability = candidates["probability"][: search.ranked]
    count = reliable_count(probability, reliability)
    candidates["outcome"][: search.ranked] = by_cut(search.ranked, count)
    search = replace(search, considered=candidates)
    if search.reserve is None:
        return search
    if mode == CONTINUUM:
        sources, reserve = search.reserve.cut_again(search.sources, search.noise, count)
        return replace(search, sources=sources, reserve=reserve)
    sources = search.sources + search.reserve
    return replace(
        search, sources=sources[:count], probability=probability[:count], reserve=sources[count:]
    )


def only_rows(result: AnyResult, ids: np.ndarray) -> AnyResult:
    """Keep the rows with these ids, as they were measured. The others become candidates."""
    kept = np.isin(result.ids, ids)
    catalogue, components = result.catalogue[kept], result.component_table
    run = result.run | count_sources(column(catalogue, "probability"))
    if kept.all():
        return replace(result, run=run)
    if components is None:
        sources: Any = list(compress(_as_in_the_mask(result), kept))
    else:
        from radiosift.continuum.reserve import only_sources

        sources = only_sources(result.sources, kept)
        components = components[np.isin(components["source"], ids)]
        components["id"][:] = np.arange(1, len(components) + 1)
    gone = result.catalogue[~kept]
    x, y, z, snr, probability = (
        column(gone, name) if name in gone.colnames else np.zeros(len(gone))
        for name in ("x", "y", "z", "snr", "probability")
    )
    removed = considered(np.column_stack([x, y, z]), snr, probability, Outcome.REMOVED)
    return replace(
        result,
        catalogue=catalogue,
        sources=sources,
        component_table=components,
        considered=np.append(result.considered, removed),
        run=as_derived(run),
    )


def _as_in_the_mask(result: "Result") -> list[Source]:
    """Give a cube's sources without the voxels of earlier rows, so that none gains any."""
    sources: list[Source] = result.sources
    if result.search.targets is not None:
        # Two targets may be one source, which each has measured whole.
        return sources
    masks = uncovered([(each.window, each.mask) for each in sources])
    return [replace(each, mask=mask) for each, mask in zip(sources, masks, strict=True)]


def as_edited(whole: AnyResult, edited: QTable, name: object) -> AnyResult:
    """Give a result the rows, cells and columns of a user's copy of its catalogue."""
    result = only_rows(whole, edited_ids(edited, whole.ids, name))
    return replace(result, catalogue=with_edits(result.catalogue, whole.catalogue, edited))


def as_derived(run: dict[str, Any]) -> dict[str, Any]:
    """Mark a record, so that `find` does not take its folder for a search that it has done."""
    return run | {"execution": run.get("execution", {}) | {"fingerprint": None}}
