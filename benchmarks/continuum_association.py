"""Are real radio galaxies one row, and do unrelated sources stay apart?

The galaxies are those of EMU that RadioGalaxyNET's authors outlined (Gupta et al. 2024). No model
was trained on them.
"""

import argparse
from dataclasses import replace

import numpy as np
from astropy.io import fits
from mocks import data_folder
from scipy import ndimage
from scipy.spatial import Delaunay, KDTree

import radiosift
from radiosift.core.beam import gaussian_area
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.simulate.continuum import Group, MockImage, image_preset

TELESCOPE = image_preset("continuum").telescope
EMU_BEAM_PIX, SOFTENING_PIX, CUT_SIGMA, MARGIN_PIX = 6.0, 1.5, 3.0, 3
APART_BEAMS = 5


def linear(picture):
    """Undo the logarithmic scale of each island, roughly, from the curvature that a beam allows."""
    shown, sigmas = picture / 65535, np.zeros(picture.shape)
    across = np.gradient(np.gradient(shown, axis=0), axis=1)
    down, along = (ndimage.correlate1d(shown, [1, -2, 1], axis) for axis in (0, 1))
    sharpest = np.hypot((along - down) / 2, across) - (along + down) / 2
    tops = ndimage.minimum_filter(shown > 0, 3, mode="constant") & (shown > 0.4)
    islands, _ = ndimage.label(shown > 0)
    for number, box in enumerate(ndimage.find_objects(islands), 1):
        own = islands[box] == number
        curvatures, span = sharpest[box][own & tops[box]], 0.3
        if len(curvatures) > 3:
            span = (FWHM_PER_SIGMA / EMU_BEAM_PIX) ** 2 / np.percentile(curvatures, 90)
        sigmas[box][own] = CUT_SIGMA * np.exp(np.clip(span, 0.2, 9) * shown[box][own])
    return sigmas


def emu_galaxies(split):
    """Yield each galaxy's share in its best row and in all its rows, and that row's association."""
    pack = dict(np.load(data_folder() / "morphology" / "emu.npz"))
    telescope = replace(TELESCOPE, beam_pix=np.hypot(EMU_BEAM_PIX, SOFTENING_PIX * FWHM_PER_SIGMA))
    gain = telescope.rms_jy * (telescope.beam_pix / EMU_BEAM_PIX) ** 2
    for index in np.flatnonzero(pack["split"] == split).tolist():
        sky = ndimage.gaussian_filter(linear(pack["images"][index]), SOFTENING_PIX) * gain
        noise = MockImage(shape=sky.shape, telescope=telescope, seed=index).hdu()
        rows = radiosift.find(fits.PrimaryHDU(noise.data + sky, noise.header), threads=1).catalogue
        for number in pack["galaxies"]["number"][pack["galaxies"]["image"] == index]:
            mask = ndimage.binary_dilation(pack["masks"][index] == number, iterations=MARGIN_PIX)
            inner = mask[MARGIN_PIX:-MARGIN_PIX, MARGIN_PIX:-MARGIN_PIX]
            if not mask.any() or inner.sum() < mask.sum():
                continue
            hull = Delaunay(np.argwhere(mask))
            own = rows[hull.find_simplex(np.column_stack([rows["y"], rows["x"]])) >= 0]
            shares = own["flux"].value * gaussian_area(telescope.beam_matrix) / sky[mask].sum()
            association = own["association"][shares.argmax()] if len(own) else np.nan
            yield shares.max(initial=0), shares.sum(), association


def unrelated(seed):
    """Yield, for each isolated one of 100 resolved sources, whether a row has it alone."""
    group = Group("resolved", 100, snr=(10, 1000), slope=1, size=(0.7, 2.5))
    mock = MockImage(shape=(1024, 1024), telescope=TELESCOPE, groups=(group,), seed=seed)
    rows = radiosift.find(mock.cube(), threads=1).catalogue
    places, found = (np.column_stack([each["x"], each["y"]]) for each in (mock.truth, rows))
    apart = KDTree(places).query(places, 2)[0][:, 1] > APART_BEAMS * TELESCOPE.beam_pix
    yield from KDTree(found).query(places[apart])[0] < TELESCOPE.beam_pix


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="val", help="settings are chosen on `train`")
    best, total, association = np.transpose(list(emu_galaxies(parser.parse_args().split)))
    whole = (best > 0.8) & (best < 1.3)
    print(
        f"Of {len(best)} EMU galaxies, {whole.mean():.1%} are one row with 80 to 130% of the flux,"
    )
    print(f"and {np.mean(total < 0.8):.1%} have over a fifth of it in no row within their outline.")
    for low, high in ((0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.01)):
        alike = (association >= low) & (association < high)
        mean, right = association[alike].mean(), whole[alike].mean()
        print(f"  {alike.sum():4} with association {mean:.2f}: {right:.0%} are whole")
    own = [each for seed in range(1, 11) for each in unrelated(seed)]
    print(f"Of {len(own)} unrelated sources, {np.mean(own):.1%} keep a row of their own.")


if __name__ == "__main__":
    main()
