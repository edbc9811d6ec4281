"""radiosift's defaults on real images: the rows of LoTSS DR1, and what the other images give."""

import argparse
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import QTable, vstack
from mocks import data_folder
from scipy.optimize import linear_sum_assignment

import radiosift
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder for each image's results and report")
    work, folder = parser.parse_args().work, data_folder() / "continuum"
    lotss = []
    for path in sorted(folder.glob("*.fits")):
        if path.stem.startswith("sdc1"):
            continue
        result = radiosift.find(path, **OPTIONS.get(path.stem, {}))
        result.write(work / path.stem, overwrite=True)
        rows = result.catalogue
        print(f"{path.name:<24}{len(rows):>5} rows, {np.sum(rows['kind'] == 'extended')} extended")
        if path.stem.startswith("lotss"):
            lotss.append(rows["ra", "dec", "flux"])
    survey = QTable.read(folder / "lotss_dr1_rows.ecsv")
    compare_with_lotss(vstack(lotss, metadata_conflicts="silent"), survey)


if __name__ == "__main__":
    main()
