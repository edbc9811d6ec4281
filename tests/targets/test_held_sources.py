"""`--at FOLDER`: another run's sources, with their places and shapes held."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skies
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from astropy.wcs import WCS
from painted import TELESCOPE, changed, nearest, sigmas, sky

import radiosift
from radiosift import InputError, Quality
from radiosift.cli import main

RELEASE = Path(__file__).parents[1] / "stored" / "0.1"
# A point, a thin disc, a double, and two points a beam and a half apart.
SOURCES = np.array(
    [
        (40, 40, 300, 0, 0, 0),
        (190, 50, 900, 3, 1, 30),
        (106, 116, 600, 1.6, 1, 16),
        (135, 124, 500, 1.5, 1, 16),
        (50, 190, 400, 0, 0, 0),
        (56, 190, 200, 0, 0, 0),
    ]
)


def scaled(*factors, shift=0.0):
    rows = SOURCES.copy()
    rows[:, 2] *= factors
    rows[:, 0] += shift
    return rows


@pytest.fixture(scope="module")
def deep():
    return radiosift.find(sky(*SOURCES))


def fluxes(result):
    places = (40, 40), (190, 50), (119, 120), (50, 190), (56, 190)
    rows = [nearest(result.catalogue, *place) for place in places]
    return np.array([[sigmas(row[name]) for row in rows] for name in ("flux", "flux_err")])


def test_places_and_shapes_are_held_and_each_gaussian_has_its_own_flux(deep):
    result = radiosift.find(sky(*scaled(0.01, 0.02, 0.1, 0.02, 0.001, 0.1), seed=8), at=deep)
    flux, error = fluxes(result)
    assert np.all(np.abs(flux - [3, 18, 70, 0.4, 20]) < 3 * error)
    # For noise that is correlated as the beam B is, the least error is det(2 S / B + 1) ** (1 / 4).
    assert error == pytest.approx([1, 2.75, 2.9, 1, 1], rel=0.15)
    assert sorted(sigmas(result.components["flux"]))[-1] == pytest.approx(60, abs=8)
    assert all(result.catalogue["flags"] & Quality.FORCED)
    for name in ("ra", "dec", "major", "minor"):
        assert u.allclose(result.catalogue[name], deep.catalogue[name], 0, 1e-3 * u.arcsec)
    assert result.catalogue["target_id"].tolist() == deep.catalogue["id"].tolist()


def test_shapes_meet_the_other_image_s_beam_and_frame(deep):
    """The beam is twice as wide, which blends the pair, and the axes are Galactic."""
    wide = replace(TELESCOPE, beam_pix=8)
    plain = WCS(sky().header).celestial
    middle = plain.pixel_to_world(120, 120)
    hdu = sky(telescope=wide)
    hdu.header.update(CTYPE1="GLON-SIN", CTYPE2="GLAT-SIN")
    hdu.header.update(CRVAL1=middle.galactic.l.deg, CRVAL2=middle.galactic.b.deg)
    del hdu.header["RADESYS"]
    moved, (x, y, _, major, minor, angle) = SOURCES.copy(), SOURCES.T
    turned = WCS(hdu.header).celestial
    moved[:, :2] = np.transpose(turned.world_to_pixel(plain.pixel_to_world(x, y)))
    ahead = plain.pixel_to_world(x + np.cos(np.radians(angle)), y + np.sin(np.radians(angle)))
    dx, dy = turned.world_to_pixel(ahead) - moved[:, :2].T
    moved[:, 3:] = np.column_stack([major / 2, minor / 2, np.degrees(np.arctan2(dy, dx))])
    hdu.data = sky(*moved, telescope=wide).data
    found = radiosift.find(hdu, at=deep).catalogue
    assert sorted(sigmas(found["flux"])) == pytest.approx([200, 300, 400, 900, 1100], rel=0.02)
    assert np.count_nonzero(found["flags"] & Quality.BLENDED) == 2


def test_a_new_neighbour_and_a_common_offset_change_no_flux(deep):
    result = radiosift.find(sky(*scaled(1, shift=0.8), (40, 46, 3000), seed=9), at=deep)
    assert fluxes(result)[0] == pytest.approx([300, 900, 1100, 400, 200], rel=0.02)
    assert float(re.search(r"([\d.]+) arcsec west", result.run["notes"][0])[1]) == pytest.approx(
        1.2, abs=0.03
    )


def test_a_source_that_gaussians_describe_poorly_is_summed():
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    ring = [(120 + 25 * np.cos(a), 120 + 25 * np.sin(a), 1, 1.5, 1.5, 0) for a in angles]
    deep = radiosift.find(sky(*np.multiply(ring, [1, 1, 150, 1, 1, 1])))
    row = radiosift.find(sky(*np.multiply(ring, [1, 1, 6, 1, 1, 1]), seed=2), at=deep).catalogue[0]
    assert row["flags"] & Quality.FROM_PIXELS
    assert sigmas(row["flux"]) == pytest.approx(240, abs=2.5 * sigmas(row["flux_err"]))
    assert 8 < sigmas(row["flux_err"]) < 25


def test_blanks_and_unsearched_places_give_no_flux_and_every_product_is_written(deep, tmp_path):
    def blanked(pixels):
        pixels[..., 30:50, 30:50] = pixels[..., 116:132, 130:150] = np.nan
        return pixels

    result = radiosift.find(changed(sky(*SOURCES), blanked), at=deep, region="y=0:160")
    point, double, beyond = (
        nearest(result.catalogue, *at) for at in ((40, 40), (119, 120), (50, 190))
    )
    assert point["flux"].mask and beyond["flux"].mask
    assert point["flags"] & double["flags"] & Quality.TOUCHES_BLANK
    assert sigmas(double["flux"].unmasked) == pytest.approx(1100, rel=0.03)
    products = "catalogue,fits,votable,csv,mask,report,regions,model,residual,skymodel,pybdsf"
    result.write(tmp_path, products=products)
    assert radiosift.load(tmp_path).catalogue.colnames == result.catalogue.colnames


def test_a_cube_s_sources_keep_their_extent_and_line_range():
    def mock(snr, **options):
        shapes = (25, 30, 40, 0.5, 150), (65, 60, 85, 5, 60)
        return skies.sky(
            *(skies.galaxy(x, y, z, snr, *rest) for x, y, z, *rest in shapes), **options
        )

    deep, shallow = radiosift.find(mock(200).cube()), mock(8, seed=3)
    for cube in (shallow.cube(), fits.PrimaryHDU(*_turned_over(shallow.hdu()))):
        found = radiosift.find(cube, at=deep).catalogue
        found.sort("frequency")
        assert all(found["flags"] & Quality.FORCED)
        assert np.all(np.abs(found["flux"] - shallow.truth["flux"]) < 2.5 * found["flux_err"])
    own = radiosift.find(mock(200).cube(), at=deep).catalogue
    np.testing.assert_allclose(own["flux"], deep.catalogue["flux"], rtol=0.06)
    np.testing.assert_allclose(own["major"], deep.catalogue["major"], rtol=1e-3)
    np.testing.assert_allclose(own["pa"], deep.catalogue["pa"], atol=0.1 * u.deg)


def _turned_over(hdu):
    """Reverse the channels and the columns, and keep the sky as it is."""
    header = hdu.header.copy()
    for axis in (1, 3):
        header[f"CRPIX{axis}"] = header[f"NAXIS{axis}"] + 1 - header[f"CRPIX{axis}"]
        header[f"CDELT{axis}"] *= -1
    return hdu.data[::-1, :, ::-1], header


@pytest.mark.parametrize(("input", "folder"), [("image.fits", "image"), ("cube.jph", "cube")])
def test_the_release_s_folders(input, folder):
    stored = QTable.read(RELEASE / f"{folder}_results" / "catalogue.ecsv")
    found = radiosift.find(RELEASE / input, at=RELEASE / f"{folder}_results").catalogue
    assert found["target"].tolist() == stored["name"].tolist()
    assert np.all(
        np.abs(found["flux"] - stored["flux"]) < 3 * np.hypot(found["flux_err"], stored["flux_err"])
    )


def test_a_folder_is_an_input_and_must_hold_shapes(tmp_path, capsys):
    folder = shutil.copytree(RELEASE / "image_results", tmp_path / "deep")
    before = (folder / "catalogue.ecsv").read_bytes()
    command = ["find", str(RELEASE / "image.fits"), "--at", str(folder)]
    assert main([*command, "-o", str(folder), "--overwrite"]) != 0
    assert "would replace the input" in capsys.readouterr().err
    assert (folder / "catalogue.ecsv").read_bytes() == before
    with pytest.raises(InputError, match=r"no catalogue\.ecsv"):
        radiosift.find(sky(), at=tmp_path)
    bare = sky(*SOURCES)
    for key in ("BMAJ", "BMIN", "BPA"):
        del bare.header[key]
    with pytest.raises(InputError, match="--beam"):
        radiosift.find(sky(), at=radiosift.find(bare))


def test_no_sources_give_no_rows(small_mock):
    empty = radiosift.find(sky(shape=(100, 100)))
    assert len(empty.catalogue) == 0
    for source in (sky(*SOURCES), small_mock.cube()):
        assert len(radiosift.find(source, at=empty).catalogue) == 0


def test_held_galaxies_that_touch_do_not_take_each_other_s_flux():
    pair = skies.galaxy(38, 48, 60, 120, 2.5), skies.galaxy(45, 53, 74, 40, 2.5)
    mock = skies.sky(*pair)
    deep = radiosift.find(mock.cube())
    found = radiosift.find(mock.cube(), at=deep).catalogue
    assert all(found["flags"] & Quality.BLENDED)
    np.testing.assert_allclose(found["flux"], mock.truth["flux"], rtol=0.1)


def test_held_and_forced_fluxes_follow_a_map_of_the_beam_and_a_primary_beam(tmp_path):
    """The beam is the usual one on the left, and 1.4 times as wide on the right."""
    points = (60, 60, 200), (180, 180, 200, 1, 1, 0)
    deep = radiosift.find(sky(*points))
    wide = sky((180, 180, 200, 1 / 1.4, 1 / 1.4, 0), telescope=replace(TELESCOPE, beam_pix=5.6))
    right = np.arange(240) >= 120
    hdu = changed(sky(*points), lambda pixels: np.where(right, wide.data, pixels))
    widths = np.broadcast_to(np.where(right, 1.4, 1) * hdu.header["BMAJ"], (240, 240))
    sky_axes = WCS(hdu.header).celestial.to_header()
    fits.writeto(tmp_path / "beam.fits", np.array([widths, widths, 0 * widths]), sky_axes)
    fits.writeto(tmp_path / "gain.fits", np.full((240, 240), 0.5), sky_axes)
    maps = {"beam": tmp_path / "beam.fits", "primary_beam": tmp_path / "gain.fits"}
    for at, name in ((deep, "flux"), (deep.catalogue, "flux_forced")):
        found = radiosift.find(hdu, at=at, **maps).catalogue
        assert sigmas(found[name]) == pytest.approx([400, 400], rel=0.025)
