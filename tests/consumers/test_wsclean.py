"""WSClean cleans a simulated observation in our mask, and in those of PyBDSF and breizorro.

Add -s to see the share of the true flux that each model holds.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from observation import (
    FIELD,
    RMS_JY,
    SHALLOW,
    Gaussian,
    needs_wsclean,
    stacked,
    write_measurement_set,
    wsclean,
)

from radiosift.cli import main

bdsf = pytest.importorskip("bdsf")
pytest.importorskip("breizorro")
pytestmark = needs_wsclean

DEEP = "-niter", 100_000, "-auto-threshold", 0.5
CHANNELS = 20


def our_mask(image):
    folder = image.with_suffix("")
    assert main(["find", str(image), "-o", str(folder), "--products", "clean-mask"]) == 0
    return folder / "clean-mask.fits"


def pybdsf_mask(image, dilation=0, **options):
    path = image.with_name(f"pybdsf-{dilation}.fits")
    found = bdsf.process_image(str(image), quiet=True, ncores=1, **options)
    found.export_image(
        outfile=str(path), img_type="island_mask", mask_dilation=dilation, clobber=True
    )
    return path


def breizorro_mask(image, *options):
    path = image.with_name(f"breizorro-{len(options)}.fits")
    program = Path(sys.executable).with_name("breizorro")
    subprocess.run([program, "-r", image, "-o", path, *options], check=True, capture_output=True)
    return path


def cleaned_flux(observed, mask, *options):
    """Clean deeply inside a mask, and sum the model."""
    allowed = fits.getdata(mask, memmap=False) > 0
    if not allowed.any():
        return 0.0
    prefix = wsclean(observed, "deep", *DEEP, "-fits-mask", mask, *options)
    model = fits.getdata(f"{prefix}-model.fits", memmap=False)
    assert not model[~allowed].any()
    return float(model.sum())


def check(fluxes, sky):
    true = RMS_JY * sum(np.sum(each.flux) for each in sky)
    shares = {name: round(float(flux / true), 3) for name, flux in fluxes.items()}
    print("Shares of the true flux:", shares)
    ours = shares.pop("radiosift")
    assert max(shares.values()) <= ours < 1.05


@pytest.mark.parametrize("gain_error", [0, 0.05])
def test_an_image(gain_error, tmp_path):
    observed = write_measurement_set(tmp_path / "field.ms", FIELD, 1, 1, gain_error)
    image = Path(f"{wsclean(observed, 'shallow', *SHALLOW)}-image.fits")
    # Each peer has its defaults, and settings that reach fainter emission and grow the mask.
    masks = {
        "radiosift": our_mask(image),
        "PyBDSF": pybdsf_mask(image),
        "PyBDSF, deep": pybdsf_mask(image, 3, thresh_pix=4, thresh_isl=2, atrous_do=True),
        "breizorro": breizorro_mask(image),
        "breizorro, deep": breizorro_mask(image, "-t", "4", "--dilate", "5", "--fill-holes"),
    }
    check({name: cleaned_flux(observed, mask) for name, mask in masks.items()}, FIELD)


def line(middle, width):
    return 2 ** (-4 * ((np.arange(CHANNELS) - middle) / width) ** 2)


@pytest.mark.parametrize("start", ["image", "dirty"])
def test_a_cube(start, tmp_path):
    # A rotating disc, a bright and a faint compact galaxy, and a diffuse cloud.
    sky = [Gaussian(100 + 6 * n, 150 + 3 * n, 120 * line(10 + n, 2.5), 9) for n in range(-4, 5)]
    sky += [Gaussian(190, 70, 150 * line(7, 3), 3), Gaussian(60, 60, 8 * line(12, 4))]
    sky += [Gaussian(190, 200, 60 * line(12, 3), 16)]
    observed = write_measurement_set(tmp_path / "line.ms", sky, CHANNELS, 2)
    shallow = wsclean(observed, "shallow", "-channels-out", CHANNELS, *SHALLOW)
    mask = our_mask(stacked(shallow, start, CHANNELS))
    # WSClean 3.1 takes the whole mask, but cleans every channel in its first plane.
    wsclean(observed, "whole", "-channels-out", CHANNELS, "-niter", 1, "-fits-mask", mask)

    fluxes = dict.fromkeys(["radiosift", "PyBDSF, deep"], 0.0)
    for channel in range(CHANNELS):
        plane, image = tmp_path / f"{channel}.fits", Path(f"{shallow}-{channel:04}-{start}.fits")
        assert main(["extract", str(mask), str(plane), "--region", f"z={channel}:{channel}"]) == 0
        chosen = "-channel-range", channel, channel + 1
        fluxes["radiosift"] += cleaned_flux(observed, plane, *chosen)
        # PyBDSF searches one channel at a time.
        peers = pybdsf_mask(image, 3, thresh_pix=4, thresh_isl=2, stop_at="isl")
        fluxes["PyBDSF, deep"] += cleaned_flux(observed, peers, *chosen)
    check(fluxes, sky)
