"""Other programs read our lists, and PyBDSF writes the same ones."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from fitted import Field, gaussians
from painted import RMS, sky

from radiosift import bdsf

SOURCES = [(40, 50, 200), (90, 30, 60), (80, 90, 400, 2, 1, 30)]


@pytest.fixture
def image():
    sky(*SOURCES, shape=(128, 128)).writeto("image.fits")
    return "image.fits"


@pytest.mark.parametrize("kind", ["srl", "gaul"])
def test_pybdsf_gives_the_same_names_columns_and_values(kind, image):
    peer, lists = pytest.importorskip("bdsf"), []
    first = fits.getheader(image)
    planes = [sky(*SOURCES, shape=(128, 128), seed=seed).data for seed in range(3)]
    fits.writeto("bands.fits", np.vstack(planes), first)
    for module in (bdsf, peer):
        options = {"thresh_pix": 8, "spectralindex_do": True, "beam_sp_derive": False}
        found = module.process_image(
            "bands.fits", flagchan_rms=False, ncores=1, quiet=True, **options
        )
        assert found.write_catalog(format="fits", catalog_type=kind, incl_chan=True, clobber=True)
        assert found.export_image(img_type="rms", clobber=True)
        table = Table.read(f"bands.pybdsf.{kind}.fits")
        table.sort("Total_flux")
        lists.append((table, fits.getheader("bands.pybdsf_rms.fits"), found))
    (ours, our_map, our_image), (theirs, their_map, their_image) = lists
    assert ours.colnames == theirs.colnames
    for name in ("Total_flux", "Peak_flux", "Maj", "Min", "Total_flux_ch2", "Freq_ch3"):
        assert ours[name].unit == theirs[name].unit
        np.testing.assert_allclose(ours[name], theirs[name], rtol=0.05)
    np.testing.assert_allclose(ours["RA"], theirs["RA"], atol=0.1 / 3600, rtol=0)
    for key in ("NAXIS", "NAXIS1", "NAXIS4", "CTYPE3", "CTYPE4", "CRPIX1", "CDELT1"):
        assert our_map[key] == pytest.approx(their_map[key])
    assert (our_image.shape, our_image.nisl) == (their_image.shape, their_image.nisl)
    assert our_image.pix2sky((3, 70)) == pytest.approx(list(their_image.pix2sky((3, 70))), abs=1e-8)


def test_tigger_reads_the_gaussian_list_as_caracal_asks_for_it(image):
    tigger = pytest.importorskip("Tigger")
    found = bdsf.process_image(image, thresh_pix=10, thresh_isl=5, adaptive_rms_box=False, ncores=1)
    found.write_catalog(outfile="model.gaul", format="ascii")
    sources = sorted(tigger.load("model.gaul", format="Gaul").sources, key=lambda each: each.flux.I)
    assert [each.flux.I / RMS for each in sources] == pytest.approx([60, 200, 400], rel=0.05)
    assert np.degrees([sources[0].pos.ra, sources[0].pos.dec]) == pytest.approx(
        found.pix2sky((90, 30)), abs=0.3 / 3600
    )
    assert 3600 * np.degrees(sources[2].shape.ex) == pytest.approx(12, rel=0.1)


def test_pandas_reads_selavys_list_as_the_vast_pipeline_does(tmp_path):
    """It takes the columns' widths from the first hundred rows, and here later ones are wider."""
    pandas = pytest.importorskip("pandas")
    y, x = 15 + 20 * np.mgrid[:9, :12].reshape(2, -1)
    snr = np.where(np.arange(108) < 105, 10.0, -123.456789)
    Field(gaussians(x, y, snr)).result().write(tmp_path, products="selavy")
    text = pandas.read_fwf("selavy.components.txt", skiprows=[1])
    table = Table.read("selavy.components.xml", use_names_over_ids=True).to_pandas()
    assert list(text.columns) == ["#", *table.columns]
    assert text["component_id"].tolist() == table["component_id"].tolist()
    np.testing.assert_allclose(text["flux_int"], 1e3 * RMS * snr, rtol=1e-6)
    for name in table.columns[5:-1]:
        np.testing.assert_allclose(text[name], table[name], rtol=1e-3)
