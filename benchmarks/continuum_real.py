"""radiosift's defaults on real images, as they are and changed, and against the rows of LoTSS DR1.

`lost` counts the residual's peaks above 10 sigma that are in neither table.
"""

import argparse
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import QTable, vstack
from mocks import data_folder
from scipy.optimize import linear_sum_assignment

import radiosift
from radiosift.evaluate.image_audit import unexplained_peaks
from radiosift.evaluate.image_changes import CHANGES, changed_image
from radiosift.io.tables.reading import column

LOTSS_BEAM_ARCSEC = 6.0
OPTIONS = {"wsrt_abell2255": {"beam": "54arcsec"}}


def compare_with_lotss(rows, survey):
    """One to one, within a beam or half of the survey's major axis."""
    ours = SkyCoord(column(rows, "ra"), column(rows, "dec"), unit="deg")
    gaps = SkyCoord(survey["RA"], survey["DEC"])[:, None].separation(ours).arcsec
    gaps /= np.maximum(LOTSS_BEAM_ARCSEC, column(survey, "Maj", u.arcsec) / 2)[:, None]
    theirs, mine = linear_sum_assignment(np.minimum(gaps, 1))
    near = gaps[theirs, mine] < 1
    theirs, mine = theirs[near], mine[near]
    ratio = np.median(column(rows, "flux", u.Jy)[mine] / column(survey, "Total_flux", u.Jy)[theirs])
    print(f"LoTSS: {len(theirs)} of {len(survey)} rows recovered; median flux ratio {ratio:.3f}")
    for row in np.setdiff1d(np.arange(len(survey)), theirs):
        name, snr = (
            survey["Source_Name"][row],
            survey["Peak_flux"][row] / survey["Isl_rms"][row],
        )
        print(
            f"  missed {name}, {snr:.1f} sigma; the nearest row is {gaps[row].min():.1f} radii off"
        )


def negated(path):
    pixels, header = fits.getdata(path, header=True)
    for key in ("BSCALE", "BZERO", "BLANK"):
        header.remove(key, ignore_missing=True)
    return fits.PrimaryHDU(-pixels.astype(np.float32), header)


def changes(result):
    """The brightest row's flux after each change, over what it was."""
    if np.isnan(result.cube.jy_per_beam[0]) or result.cube.beam is None:
        return ""
    tables = [
        radiosift.find(changed_image(result.cube, each)).catalogue for each in CHANGES.values()
    ]
    before, *after = (
        column(each, "flux", u.Jy).max(initial=0) for each in (result.catalogue, *tables)
    )
    return "".join(f"{each / before:9.2f}" for each in after)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder for each image's results and report")
    work, folder = parser.parse_args().work, data_folder() / "continuum"
    lotss = []
    print(f"{'':<22}" + "".join(f"{name:>9}" for name in ("rows", "lost", "flipped", *CHANGES)))
    for path in sorted(folder.glob("*.fits")):
        if "primary_beam" in path.stem:
            continue
        result = radiosift.find(path, **OPTIONS.get(path.stem, {}))
        result.write(work / path.stem, overwrite=True)
        rows = result.catalogue
        flipped = radiosift.find(negated(path), **OPTIONS.get(path.stem, {})).catalogue
        counts = len(rows), len(unexplained_peaks(result)), len(flipped)
        print(f"{path.stem:<22}" + "".join(f"{count:>9}" for count in counts) + changes(result))
        if path.stem.startswith("lotss"):
            lotss.append(rows["ra", "dec", "flux"])
    survey = QTable.read(folder / "lotss_dr1_rows.ecsv")
    compare_with_lotss(vstack(lotss, metadata_conflicts="silent"), survey)


if __name__ == "__main__":
    main()
