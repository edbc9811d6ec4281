"""The accuracy of an image's flood-fill fluxes and spectral indices."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

import radiosift
from radiosift.io.tables.writing import plain_values
from radiosift.simulate.continuum import image_preset

SEEDS = (81, 82, 83)
CHANNELS = 8
GROUPS = {
    "points": ["point"],
    "resolved": ["resolved"],
    "doubles and triples": ["double", "triple"],
    "diffuse": ["diffuse"],
}


def matched(channels: int, column: str, true_column: str) -> tuple[np.ndarray, ...]:
    """The kind, true value, measured value and error of each row within a beam of a source."""
    parts = []
    for seed in SEEDS:
        mock = replace(image_preset("continuum", (1536, 1536), seed=seed), channels=channels)
        rows, truth = radiosift.find(mock.cube(), threads=1).catalogue, mock.truth
        places, true_places = (np.column_stack([each["x"], each["y"]]) for each in (rows, truth))
        distance, nearest = KDTree(true_places).query(places)
        near = distance < mock.telescope.beam_pix
        parts.append(
            [plain_values(truth[name])[nearest[near]] for name in ("kind", true_column)]
            + [plain_values(rows[name])[near] for name in (column, f"{column}_err")]
        )
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def accuracy() -> None:
    for channels, column, true_column in (
        (1, "flux_flood", "flux"),
        (CHANNELS, "spectral_index", "spectral_index"),
    ):
        kind, true, value, error = matched(channels, column, true_column)
        offset = value / true - 1 if column == "flux_flood" else value - true
        print(f"{column}: rows, those with a value, median offset, share within the error")
        for group, kinds in GROUPS.items():
            known = np.isin(kind, kinds) & np.isfinite(value)
            honest = np.mean(np.abs(value - true)[known] < error[known])
            counts = f"{np.isin(kind, kinds).sum():6}{known.sum():6}"
            print(f"  {group:22}{counts}{np.median(offset[known]):+8.3f}{honest:6.2f}")


if __name__ == "__main__":
    accuracy()
