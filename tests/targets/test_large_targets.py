"""Large sources keep their flux: as targets, and in the products that are made of Gaussians."""

import pickle

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy import ndimage

import radiosift
from radiosift import Quality
from radiosift.api.targets import as_table
from radiosift.execution.arguments import by_contents

SIDE, PER_SIGMA = 300, 2.3548
Y, X = np.mgrid[:SIDE, :SIDE]


def observed(sky, beam=4.0, seed=1):
    """See a sky in Jy per pixel through a beam, with noise of 1 Jy/beam."""
    noise = np.random.default_rng(seed).normal(size=sky.shape)
    noise = ndimage.gaussian_filter(noise, beam / PER_SIGMA / np.sqrt(2), mode="wrap")
    light = ndimage.gaussian_filter(sky, beam / PER_SIGMA) * 1.1331 * beam**2
    cards = {"CTYPE1": "RA---SIN", "CTYPE2": "DEC--SIN", "CRVAL1": 10.0, "CRVAL2": 5.0}
    cards |= {"CRPIX1": 151, "CRPIX2": 151, "CDELT1": -1 / 3600, "CDELT2": 1 / 3600}
    cards |= {"BMAJ": beam / 3600, "BMIN": beam / 3600, "BPA": 0, "BUNIT": "Jy/beam"}
    cards["RESTFRQ"] = 1e9
    return fits.PrimaryHDU((light + noise / noise.std()).astype("f4"), fits.Header(cards))


def filament(flux, fading=0.0):
    """Draw a flat, wavy band, whose brightness may fall from left to right."""
    band = (np.abs(Y - 150 - 40 * np.sin(X / 25)) < 9) & (np.abs(X - 150) < 110)
    band = band * (1 - fading * (X - 150) / 110)
    return flux * band / band.sum()


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    products = "catalogue,mask,model,pybdsf,aegean,selavy"
    radiosift.find(observed(filament(8000))).write(folder, products=products)
    return folder


def total(result):
    summed = result.catalogue["flags"] & Quality.FROM_PIXELS > 0
    assert summed.any()
    return result.catalogue["flux"].sum().value


@pytest.mark.parametrize("beam", [4.0, 10.0])
def test_a_filament_is_summed_in_the_other_run_s_mask(deep, beam):
    """The image is also mirrored, and its light is spread otherwise along the filament."""
    hdu = observed(filament(8000, fading=0.9), beam, seed=2)
    hdu.data = hdu.data[:, ::-1]
    hdu.header.update(CDELT1=1 / 3600, CRPIX1=SIDE - 150)
    result = radiosift.find(hdu, at=deep)
    assert total(result) == pytest.approx(8000, rel=0.015)
    loaded = pickle.loads(pickle.dumps(radiosift.load(deep)))
    assert total(radiosift.find(hdu, at=loaded)) == pytest.approx(total(result), rel=1e-4)


def test_a_folder_with_no_mask_says_so(deep, tmp_path):
    radiosift.export(deep, tmp_path, products="catalogue")
    result = radiosift.find(observed(filament(8000), seed=2), at=tmp_path)
    assert total(result) == pytest.approx(8000, rel=0.1)
    assert any("no mask" in note for note in result.run["notes"])


def test_saved_work_tells_held_sources_from_their_catalogue(deep):
    result = radiosift.load(deep)
    assert by_contents(as_table(result)) == by_contents(as_table(radiosift.load(deep)))
    assert by_contents(as_table(result)) != by_contents(result.catalogue)


@pytest.mark.parametrize("flux", [60, 200])
def test_the_background_takes_nothing_of_a_large_faint_target(flux):
    disc = np.exp(-((X - 150) ** 2 + (Y - 150) ** 2) / 2 / (56 / PER_SIGMA) ** 2)
    at = Table({"ra": [10.0], "dec": [5.0], "major": [56.0]})
    without, lit = (
        radiosift.find(observed(each * disc / disc.sum()), at=at).catalogue["flux_forced"][0]
        for each in (0, flux)
    )
    assert (lit - without).value == pytest.approx(flux, rel=0.02)


def test_the_model_and_the_lists_add_up_to_the_catalogue(deep):
    flux = total(result := radiosift.load(deep))
    assert result.components["flux"].sum().value != pytest.approx(flux, rel=0.005)
    model = fits.getdata(deep / "model.fits").sum() / (1.1331 * 4**2)
    lists = [
        Table.read(next(deep.glob(pattern)))[name].sum() * to_jy
        for pattern, name, to_jy in (
            ("*.gaul.fits", "Total_flux", 1),
            ("*_comp.fits", "int_flux", 1),
            ("*.components.xml", "flux_int", 1e-3),
        )
    ]
    assert [model, *lists] == pytest.approx([flux] * 4, rel=0.002)
