"""Compare the merged catalogue of a mock's fields with the catalogue of the whole mock."""

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from astropy.wcs import WCS

from radiosift.io.tables.reading import column

_SURE_SNR = 8


def compare_rows(merged: QTable, whole: QTable, header: fits.Header) -> dict[str, int]:
    """Count the rows of each, and those that the other lacks. `header` is the whole mock's.

    A merged row stands for the nearest of the whole mock's rows whose box it lies in. It is a
    duplicate if another field's row stands for the same one.
    """
    axes = "xyz" if "z" in whole.colnames else "xy"
    world = [column(merged, name, u.deg) for name in ("ra", "dec")]
    world += [column(merged, "frequency", u.Hz)] if "z" in axes else []
    places = np.column_stack(WCS(header).sub(len(axes)).wcs_world2pix(*world, 0))[:, None]
    middle, low, high = (
        np.column_stack([column(whole, axis + end) for axis in axes])
        for end in ("", "_min", "_max")
    )
    inside = np.all((places > low - 1) & (places < high + 1), axis=2)
    distance = np.where(inside, np.sum(((places - middle) / (high - low + 2)) ** 2, axis=2), np.inf)
    known = inside.any(axis=1)
    stands_for = distance.argmin(axis=1)[known]
    seen = set(zip(stands_for.tolist(), merged["field"][known].tolist(), strict=True))
    lost = ~np.isin(np.arange(len(whole)), stands_for)
    # A field may group the same Gaussians otherwise, so that a row lies within a larger one.
    reach = column(merged, "major", u.deg)[:, None] / abs(header["CDELT2"])
    regrouped = np.any(np.linalg.norm(places - middle, axis=2) < reach, axis=0)
    return {
        "listed": sum(field["rows"] for field in merged.meta["fields"]),
        "merged": len(merged),
        "whole": len(whole),
        "merged_sure": int(np.sum(merged["snr"] > _SURE_SNR)),
        "whole_sure": int(np.sum(whole["snr"] > _SURE_SNR)),
        "duplicates": len(seen) - len(set(stands_for.tolist())),
        "split": len(stands_for) - len(seen),
        "gained": int(np.sum(~known)),
        "lost": int(lost.sum()),
        "bright_lost": int(np.sum(lost & ~regrouped & (whole["snr"] > _SURE_SNR))),
    }
