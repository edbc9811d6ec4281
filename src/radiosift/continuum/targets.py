"""`--at` for images: the source that was found at each place, or else a point forced there."""

import numpy as np

from radiosift.continuum.candidate_list import ImageCandidateList
from radiosift.continuum.fit.scan import ImageScan
from radiosift.continuum.measure.combining import combine
from radiosift.continuum.measure.forced import OWN_BEAMS
from radiosift.continuum.noise.local import at_places
from radiosift.continuum.records import COMPONENT
from radiosift.core.gaussians import shape_matrices, squared_distance
from radiosift.core.neighbours import near_pairs
from radiosift.core.quality import LIMIT_SIGMA, Quality
from radiosift.core.reliability import LEAST_PROBABILITY


def at_targets(
    shortlist: ImageCandidateList, xy: np.ndarray, search: ImageScan
) -> ImageCandidateList:
    """One row for each of the image pixels `xy`, for which `search` forced its points."""
    step, beam = search.grid.step, search.beam
    nearest, counterpart = np.full(len(xy), OWN_BEAMS**2), np.full(len(xy), -1)
    # A target may mark a lobe, or the middle of a double, where there is no emission.
    for rows, owner in (
        (shortlist.components, shortlist.components["source"]),
        (shortlist.sources, np.arange(len(shortlist.sources))),
    ):
        likely = np.flatnonzero(rows["probability"] >= LEAST_PROBABILITY)
        places = np.column_stack([rows["x"], rows["y"]])[likely]
        ellipses = shape_matrices(rows[likely]) + beam
        if rows is shortlist.sources:
            ellipses = ellipses / 16 + beam
        row, target = near_pairs(places, np.sqrt(np.trace(ellipses, axis1=1, axis2=2)), xy)
        distance2 = squared_distance(xy[target] - places[row], ellipses[row])
        np.minimum.at(nearest, target, distance2)
        best = distance2 == nearest[target]
        counterpart[target[best]] = owner[likely[row[best]]]

    missing = np.flatnonzero(counterpart < 0)
    points = np.zeros(len(missing), COMPONENT)
    points["x"], points["y"] = xy[missing].T
    points["integrated_flux"], points["integrated_flux_err"] = search.forced[missing].T
    points["fitted_flux"], points["patch"] = points["integrated_flux"], -1
    points["peak"], points["snr"] = (
        points["integrated_flux"],
        points["integrated_flux"] / points["integrated_flux_err"],
    )
    points["rms"] = at_places(search.rms, xy[missing] / step)
    for name in ("probability", "x_err", "y_err", "major_err", "minor_err", "angle_err"):
        points[name] = np.nan
    points["flags"] = Quality.FORCED | Quality.UNRESOLVED
    points["flags"] |= (points["snr"] < LIMIT_SIGMA) * Quality.UPPER_LIMIT
    points["flags"] |= np.isnan(points["integrated_flux"]) * Quality.TOUCHES_BLANK
    points["source"] = np.arange(len(missing))
    sources = np.append(shortlist.sources, combine(points, len(missing), beam))
    counterpart[missing] = points["source"] = len(shortlist.sources) + points["source"]
    return ImageCandidateList(sources, np.append(shortlist.components, points)).taken(counterpart)
