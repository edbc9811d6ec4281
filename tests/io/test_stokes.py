"""`find --stokes`."""

import pickle

import numpy as np
import painted
import pytest
from astropy import units as u
from astropy.io import fits
from skies import galaxy, sky
from test_formats import as_gzip, as_idia, as_lofar, as_miriad, casacore

import radiosift
from radiosift import InputError, open_cube
from radiosift.cli import main
from radiosift.execution.pickling import dumps


def as_casa(source, path):
    casacore("images").image(str(source)).saveas(str(path))


def polarised(hdu, *planes):
    header = hdu.header.copy()
    header.update(CTYPE4="STOKES", CRVAL4=1.0, CRPIX4=1.0, CDELT4=1.0)
    header.setdefault("RESTFRQ", 1.4e9)
    return fits.PrimaryHDU(np.stack([hdu.data, *planes]).astype("f4"), header)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    path = tmp_path_factory.mktemp("stokes") / "iquv.fits"
    q, other = painted.sky(seed=1).data, painted.sky(seed=2).data
    v = painted.sky((60, 70, 30), (170, 60, -50), seed=3).data
    polarised(painted.sky((60, 70, 400), (170, 60, 900)), q, other, v).writeto(path)
    return path


def test_both_signs_are_listed_and_the_products_say_which_plane(image, tmp_path):
    options = ["--stokes", "v", "-o", str(tmp_path), "--products", "catalogue,mask,residual"]
    assert main(["find", str(image), *options]) == 0
    result = radiosift.load(tmp_path)
    np.testing.assert_allclose(painted.sigmas(result.catalogue["flux"]), [-50, 30], atol=4)
    assert result.catalogue.meta["stokes"] == "V"
    result.write(tmp_path / "again", products="residual")
    for name in ("mask.fits", "residual.fits", "again/residual.fits"):
        assert fits.getheader(tmp_path / name, -1)["STOKES"] == "V"
        assert np.abs(fits.getdata(tmp_path / name)).max() < (3 if "mask" in name else 6e-4)
    assert len(radiosift.find(image, stokes="Q").catalogue) == 0
    again = radiosift.find(image, stokes="V", mask=tmp_path / "mask.fits").catalogue
    assert u.allclose(again["flux"], result.catalogue["flux"])


@pytest.mark.parametrize("convert", [as_casa, as_gzip, as_idia, as_lofar, as_miriad])
def test_every_format_and_a_worker_take_the_same_plane(image, convert, tmp_path):
    convert(image, tmp_path / "other")
    cube = open_cube(tmp_path / "other", stokes="V")
    for each in (
        cube,
        pickle.loads(dumps(cube)),
        open_cube(fits.PrimaryHDU(*fits.getdata(image, header=True)), stokes="V"),
    ):
        np.testing.assert_array_equal(each.read(), fits.getdata(image)[3])


def test_a_lone_plane_is_taken_only_if_it_is_the_one(image, tmp_path):
    radiosift.extract(image, tmp_path / "v.fits", stokes="V")
    radiosift.compress(tmp_path / "v.fits", tmp_path / "v.jph")
    for path in (tmp_path / "v.fits", tmp_path / "v.jph"):
        assert len(radiosift.find(path, stokes="V").catalogue) == 2
        assert any("--stokes V searches both" in note for note in open_cube(path).repairs)
        with pytest.raises(InputError, match="none is Stokes Q"):
            open_cube(path, stokes="Q")
    with pytest.raises(InputError, match="no Stokes axis"):
        radiosift.find(painted.sky(), stokes="V")
    with pytest.raises(InputError, match="opened as Stokes I"):
        radiosift.find(open_cube(image), stokes="V")


def test_a_cube():
    hdu = sky(galaxy(20, 22, 30, 60), shape=(64, 64, 64)).hdu()
    result = radiosift.find(polarised(hdu, -hdu.data, hdu.data), stokes="Q")
    assert u.isclose(result.catalogue["flux"][0], -radiosift.find(hdu).catalogue["flux"][0], 0.05)
    assert result.moment(0).header["STOKES"] == "Q"
    assert radiosift.find(polarised(hdu, hdu.data), stokes="Q").catalogue["mass_hi"].mask.all()


def test_a_stokes_spectral_cube():
    spectral_cube = pytest.importorskip("spectral_cube")
    hdu = sky(shape=(8, 9, 10)).hdu()
    parts = {
        name: spectral_cube.SpectralCube.read(fits.PrimaryHDU(sign * hdu.data, hdu.header))
        for name, sign in (("I", 1), ("V", -1))
    }
    cube = open_cube(spectral_cube.StokesSpectralCube(parts), stokes="V")
    np.testing.assert_array_equal(cube.read(), -hdu.data)
