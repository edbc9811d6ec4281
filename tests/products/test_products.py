"""Maps, spectra, cuts and noise, against galaxies whose every voxel is known."""

import json
import re
import subprocess
import sys
from base64 import b64decode
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from astropy.wcs import WCS

import radiosift
from radiosift.baselines.gfinder.pictures import HeatMaps, write_heat_pictures
from radiosift.core.cube import pixel_wcs
from radiosift.core.spectral_axis import C_KMS, HI_HZ, SpectralAxis
from radiosift.io.tables.reading import column, read_table
from radiosift.products import images
from radiosift.products.choices import WRITERS
from radiosift.products.line.cutouts import SourceCutouts
from radiosift.simulate import preset
from radiosift.simulate.telescope import Telescope

SHAPE = (96, 100, 120)
RMS = 1e-3
TELESCOPE = Telescope(beam_pix=4.0, pixel_arcsec=6.0, channel_hz=40e3, rms_jy=RMS)
BEAM_PIXELS = np.pi / (4 * np.log(2)) * 16
FREQUENCIES = TELESCOPE.frequencies(SHAPE[0])
VELOCITIES = C_KMS * (HI_HZ / FREQUENCIES - 1)
WIDTHS = C_KMS * 40e3 / FREQUENCIES
CENTRE = (45, 56, 70)
SPREAD_CHANNELS = 2.0


def galaxy():
    """Later channels lie to the west, so with a rising frequency the east side recedes."""
    z, y, x = (axis - middle for axis, middle in zip(np.indices(SHAPE), CENTRE, strict=True))
    line = np.exp(-0.5 * ((z - 0.8 * x) / SPREAD_CHANNELS) ** 2)
    return (40 * RMS * line * np.exp(-0.5 * ((x / 5) ** 2 + (y / 3) ** 2))).astype(np.float32)


@pytest.fixture(scope="module")
def noise():
    return replace(preset("askap", SHAPE, galaxies=0, seed=3), telescope=TELESCOPE).hdu()


@pytest.fixture(scope="module")
def hdu(noise):
    return fits.PrimaryHDU(noise.data + galaxy(), noise.header)


@pytest.fixture(scope="module")
def result(hdu):
    return radiosift.find(hdu)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("products")
    result.write(path, products=list(WRITERS["line"]))
    return path


def respelled(hdu, scale=1, without=(), **cards):
    header = hdu.header.copy()
    header.update(cards)
    for key in without:
        del header[key]
    return fits.PrimaryHDU(hdu.data * np.float32(scale), header)


def true_flux():
    return galaxy().sum(axis=(1, 2)) @ WIDTHS / BEAM_PIXELS


def test_default_products(result, tmp_path):
    result.write(tmp_path)
    files = [
        "candidates.ecsv",
        "catalogue.ecsv",
        "mask.fits",
        "measurements.npz",
        "mom0.fits",
        "mom1.fits",
        "mom2.fits",
        "report.html",
    ]
    assert json.loads((tmp_path / "run.json").read_text())["files"] == files
    result.write(tmp_path, products="cubelets", overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "measurements.npz",
        "run.json",
        "sources",
    ]


def test_moments_are_those_of_the_galaxy(result):
    zeroth, first, second = (result.moment(order) for order in range(3))
    assert u.Unit(zeroth.header["BUNIT"]) == u.Jy / u.beam * u.km / u.s
    assert u.Unit(first.header["BUNIT"]) == u.Unit(second.header["BUNIT"]) == u.km / u.s
    bright = galaxy().max(axis=0) > 15 * RMS
    assert zeroth.data[30:85, 40:100].sum() / BEAM_PIXELS == pytest.approx(true_flux(), rel=0.04)
    velocity = np.tensordot(VELOCITIES, galaxy()[:, bright], 1) / galaxy()[:, bright].sum(axis=0)
    assert np.abs(first.data[bright] - velocity).max() < WIDTHS.mean()
    assert np.median(second.data[bright]) == pytest.approx(SPREAD_CHANNELS * WIDTHS[45], rel=0.1)


def test_python_and_files_give_the_same_maps(result, folder):
    for order in range(3):
        for name, source in ((f"mom{order}.fits", None), (f"sources/1_mom{order}.fits", 1)):
            data, header = fits.getdata(folder / name, header=True)
            expected = result.moment(order, source=source)
            np.testing.assert_array_equal(data, expected.data)
            assert all(header[key] == expected.header[key] for key in ("BUNIT", "CRPIX1", "BMAJ"))


def test_moment_0_is_the_sum_under_the_mask(small_result, small_file, tmp_path):
    small_result.write(tmp_path, products="mask,mask-2d,moments")
    labels, width = fits.getdata(tmp_path / "mask.fits"), small_result.cube.spectral.width_kms
    expected = np.tensordot(width, fits.getdata(small_file) * (labels > 0), 1)
    np.testing.assert_allclose(fits.getdata(tmp_path / "mom0.fits"), expected, atol=1e-5)
    lowest = np.where(labels > 0, labels, 999).min(axis=0) % 999
    np.testing.assert_array_equal(fits.getdata(tmp_path / "mask-2d.fits"), lowest)


def test_velocities_of_faint_galaxies_are_not_noise():
    mock = preset("askap", (160, 192, 192), galaxies=45, seed=5)
    hdu = mock.hdu()
    empty = replace(mock, population=replace(mock.population, count=0))
    sky = hdu.data - empty.hdu().data
    found = radiosift.find(hdu)
    velocities, errors = C_KMS * found.cube.spectral.redshift, []
    for row, source in zip(found.catalogue, found.sources, strict=True):
        true = sky[source.window] * source.mask
        if row["snr"] > 12 or true.max() < 0.3 * source.rms:
            continue
        measured = found.moment(1, source=row["id"])
        corner = [hdu.header[key] - measured.header[key] for key in ("CRPIX2", "CRPIX1")]
        y, x = (np.r_[part] - int(c) for part, c in zip(source.window[1:], corner, strict=True))
        field = measured.data[y[:, None], x]
        known = ~np.isnan(field)
        truth = velocities[source.window[0]] @ true[:, known] / true[:, known].sum(axis=0)
        errors += list(np.abs(field[known] - truth) / row["w20"].value)
    assert len(errors) > 150
    assert np.median(errors) < 0.09
    assert np.percentile(errors, 95) < 0.4


def test_spectrum_holds_the_flux(result, folder):
    spectrum = result.spectrum(source=1)
    channel = spectrum["channel"]
    truth = galaxy().sum(axis=(1, 2))[channel] / BEAM_PIXELS * u.Jy
    np.testing.assert_allclose(spectrum["velocity"].to_value("km/s"), VELOCITIES[channel])
    assert (abs(spectrum["flux_density"] - truth) < 4 * spectrum["flux_density_err"]).all()
    flux = spectrum["flux_density_mask"].to_value("Jy") @ WIDTHS[channel]
    assert flux == pytest.approx(true_flux(), rel=0.04)
    written = QTable.read(folder / "spectra.ecsv")
    assert u.allclose(written[written["id"] == 1]["flux_density"], spectrum["flux_density"])


@pytest.mark.parametrize("kind", ["ska", "wsrt"])
def test_errors_of_spectra_and_maps_match_the_scatter(kind, tmp_path):
    mock = preset(kind, (192, 128, 128), galaxies=24, seed=2)
    hdu = mock.hdu()
    found = radiosift.find(hdu)
    # The same masks, on the same noise without its galaxies.
    hdu.data[:] = replace(mock, population=replace(mock.population, count=0)).hdu().data
    found.write(tmp_path, products="spectra,cubelets")
    spectra = QTable.read(tmp_path / "spectra.ecsv")
    scaled = (spectra["flux_density"] / spectra["flux_density_err"]).value
    assert scaled.std() == pytest.approx(1, abs=0.2)
    snr = np.concatenate(
        [fits.getdata(path).ravel() for path in tmp_path.glob("sources/*_snr.fits")]
    )
    assert np.nanstd(snr) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("mirrored", [False, True])
def test_major_axis_cut_runs_to_the_receding_side(hdu, mirrored, tmp_path):
    if mirrored:
        hdu = respelled(hdu, CDELT1=-hdu.header["CDELT1"])
    radiosift.find(hdu).write(tmp_path, products="pv")
    slopes = {}
    for kind in ("pv", "pv_min"):
        cut, header = fits.getdata(tmp_path / f"sources/1_{kind}.fits", header=True)
        offset, frequency = WCS(header).wcs_pix2world(*np.nonzero(cut > 10 * RMS)[::-1], 0)
        slopes[kind] = np.polyfit(offset * 3600 / 6, frequency / 40e3, 1)[0]
        assert frequency.mean() == pytest.approx(FREQUENCIES[CENTRE[0]], abs=40e3)
        assert abs(offset.mean()) * 3600 < 6
    assert slopes == pytest.approx({"pv": -0.8, "pv_min": 0}, abs=0.15)


def test_noise_products_follow_the_true_noise(noise, tmp_path, monkeypatch):
    monkeypatch.setattr(images, "_SLAB_VOXELS", 5000)
    sky = RMS * np.linspace(0.7, 1.3, SHAPE[2]) * np.ones(SHAPE[1:])
    channels = np.ones(SHAPE[0])
    channels[7], channels[60:64] = np.nan, 3
    truth = channels[:, None, None] * sky
    found = radiosift.find(fits.PrimaryHDU(noise.data * truth / RMS, noise.header))
    found.write(tmp_path, products="noise,noise-cube")
    for name, expected in (("noise-cube", truth), ("noise-map", sky)):
        ratio = fits.getdata(tmp_path / f"{name}.fits") / expected
        np.testing.assert_array_equal(np.isnan(ratio), np.isnan(expected))
        assert np.nanpercentile(abs(ratio - 1), 95) < 0.17
    rms = QTable.read(tmp_path / "noise-spectrum.ecsv")["rms"]
    assert np.flatnonzero(rms.mask).tolist() == [7]
    np.testing.assert_allclose(rms.unmasked[8:].to_value("Jy/beam"), RMS * channels[8:], rtol=0.15)


def test_absorption_has_signed_flux_and_velocities(hdu, result, tmp_path):
    absorbed = radiosift.find(respelled(hdu, -1), negative=True)
    middle = CENTRE[1:]
    assert absorbed.moment(0).data[middle] == pytest.approx(
        -result.moment(0).data[middle], rel=0.02
    )
    assert absorbed.moment(1).data[middle] == pytest.approx(VELOCITIES[CENTRE[0]], abs=3)
    absorbed.write(tmp_path, products=list(WRITERS["line"]))
    assert "color=red" in (tmp_path / "sources.reg").read_text().splitlines()[3]


def test_millijansky_gives_the_same_products(hdu, result):
    found = radiosift.find(respelled(hdu, 1000, BUNIT="mJy/beam"))
    assert found.moment(0).header["BUNIT"] == result.moment(0).header["BUNIT"]
    assert found.moment(0).data.sum() == pytest.approx(result.moment(0).data.sum(), rel=0.01)


def test_channels_with_their_own_beams_keep_their_flux(hdu):
    cube = radiosift.open_cube(hdu)
    areas = np.where(np.arange(SHAPE[0]) > 20, 1.25, 1) * cube.beam.area_deg2
    found = radiosift.find(replace(cube, channel_beam_area_deg2=areas))
    flux = true_flux() / 1.25
    assert found.moment(0, source=1).data.sum() / BEAM_PIXELS == pytest.approx(flux, rel=0.04)
    spectrum = found.spectrum(source=1)
    total = spectrum["flux_density_mask"].value @ WIDTHS[spectrum["channel"]]
    assert total == pytest.approx(flux, rel=0.04)


def test_missing_beam_and_rest_frequency_are_explained_not_guessed(hdu, tmp_path):
    found = radiosift.find(respelled(hdu, without=("BMAJ", "BMIN", "BPA", "RESTFRQ")))
    found.write(tmp_path, products=list(WRITERS["line"]))
    zeroth, first = found.moment(0), found.moment(1)
    assert "--beam" in str(zeroth.header["COMMENT"])
    assert "--rest-frequency" in "".join(first.header["COMMENT"])
    assert first.header["BUNIT"] == "Hz"
    assert first.data[CENTRE[1:]] == pytest.approx(FREQUENCIES[CENTRE[0]], abs=20e3)
    assert not {"BMAJ", "RESTFRQ"} & set(fits.getheader(tmp_path / "sources/1_cube.fits"))
    spectrum = found.spectrum(source=1)
    assert spectrum["flux_density"].mask.all()
    assert spectrum["velocity"].mask.all()
    assert spectrum["sum"].value.sum() == pytest.approx(galaxy().sum(), rel=0.05)
    assert len(spectrum.meta["masked"]) == 2


def test_optical_axis_without_a_rest_frequency_is_carried_over(hdu, tmp_path):
    axis = {"CTYPE3": "FELO-HEL", "CUNIT3": "m/s", "CRVAL3": 8e6, "CDELT3": 9e3}
    found = radiosift.find(respelled(hdu, without=["RESTFRQ"], **axis))
    found.write(tmp_path, products="mask")
    header = fits.getheader(tmp_path / "mask.fits", 1)
    assert "stand-in" in header["HISTORY"][0]
    *_, velocity = WCS(header, fix=False).wcs_pix2world(0, 0, [48, 49], 0)
    assert velocity == pytest.approx([8e6, 8.009e6], abs=1)


def test_continuum_is_not_in_the_products(hdu):
    y, x = np.indices(SHAPE[1:])
    continuum = 20 * RMS * np.exp(-0.5 * ((x - 62) ** 2 + (y - 56) ** 2) / 1.7**2)
    found = radiosift.find(fits.PrimaryHDU(hdu.data + continuum, hdu.header))
    assert found.moment(0).data.sum() / BEAM_PIXELS == pytest.approx(true_flux(), rel=0.08)


@pytest.mark.parametrize("scale", [1, np.nan])
def test_every_product_of_an_empty_sky(noise, scale, tmp_path):
    found = radiosift.find(respelled(noise, scale))
    found = replace(found, sources=[], catalogue=found.catalogue[:0])
    found.write(tmp_path, products=list(WRITERS["line"]))
    assert not fits.getdata(tmp_path / "mask.fits").any()
    assert not fits.getdata(tmp_path / "mom0.fits").any()
    assert np.isnan(fits.getdata(tmp_path / "mom1.fits")).all()
    for name in ("catalogue.xml", "catalogue.fits", "catalogue.csv"):
        assert QTable.read(tmp_path / name).colnames == found.catalogue.colnames
    assert len(QTable.read(tmp_path / "spectra.ecsv")) == 0


def test_a_cube_with_no_coordinates_gets_none(result, tmp_path):
    axis = SpectralAxis.unknown(SHAPE[0])
    found = radiosift.find(
        replace(result.cube, sky=pixel_wcs(), spectral=axis, beam=None, unit=None)
    )
    found.write(tmp_path, products=list(WRITERS["line"]))
    first = found.moment(1)
    assert first.data[CENTRE[1:]] == pytest.approx(CENTRE[0], abs=0.5)
    assert not {"BUNIT", "CDELT1", "CTYPE1"} & set(first.header)
    assert (tmp_path / "sources.reg").read_text().splitlines()[2] == "image"


def test_every_fits_file_is_valid(folder):
    paths = list(folder.rglob("*.fits"))
    assert len(paths) > 30
    for path in paths:
        with fits.open(path) as hdus:
            hdus.verify("exception")


def assert_overlays(folder, original, header):
    """Each product's pixels lie where the input's do, according to wcslib alone."""
    sky = WCS(header, fix=False).celestial
    labels = fits.getdata(folder / "mask.fits")
    cubelet, cubelet_header = fits.getdata(folder / "sources/1_cube.fits", header=True)
    z, y, x = np.nonzero(labels == 1)
    world = sky.wcs_pix2world(x, y, 0)
    for name in ("mask", "mask-2d", "mom0", "mom1", "noise-map", "sofia_mask", "sofia_mom0"):
        written = WCS(fits.getheader(folder / f"{name}.fits", int(name == "mask")), fix=False)
        assert written.wcs.lngtyp == sky.wcs.lngtyp
        np.testing.assert_allclose(written.celestial.wcs_world2pix(*world, 0), [x, y], atol=1e-4)
    field = WCS(fits.getheader(folder / "mask.fits", 1), fix=False)
    places = WCS(cubelet_header, fix=False).wcs_world2pix(*field.wcs_pix2world(x, y, z, 0), 0)
    np.testing.assert_allclose(places, np.rint(places), atol=1e-4)
    index = tuple(np.rint(places[::-1]).astype(int))
    assert (fits.getdata(folder / "sources/1_mask.fits")[index] == 1).all()
    difference = np.nan_to_num(cubelet[index] - original[z, y, x])
    assert np.median(np.abs(difference)) < 1e-6


OVERLAID = "mask,mask-2d,moments,noise,cubelets,sofia"


def test_products_overlay_a_rotated_cube(hdu, tmp_path):
    cos, sin = np.cos(0.6) / 600, np.sin(0.6) / 600
    matrix = {"CD1_1": -cos, "CD1_2": sin, "CD2_1": sin, "CD2_2": cos, "CD3_3": 40e3}
    turned = respelled(hdu, without=("CDELT1", "CDELT2", "CDELT3"), CRVAL1=0.01, **matrix)
    radiosift.find(turned).write(tmp_path, products=OVERLAID)
    assert_overlays(tmp_path, turned.data, turned.header)
    assert fits.getval(tmp_path / "mom0.fits", "CDELT2") == pytest.approx(1 / 600)


@pytest.mark.parametrize("name", ["ngc5204", "galactic_cloud", "eridanus_sub_20_cube"])
def test_products_overlay_real_cubes(data, name, tmp_path):
    """In the NCP projection, in Galactic coordinates, and far from the reference pixel."""
    path = data / "line" / f"{name}.fits"
    radiosift.find(path).write(tmp_path, products=OVERLAID)
    original, header = fits.getdata(path, header=True)
    keys = [f"{key}{n}" for key in ("CTYPE", "CRVAL", "CRPIX", "CDELT") for n in (1, 2)]
    keys += [key for key in header if key.startswith("PV2_")]
    assert_overlays(tmp_path, original.squeeze(), fits.Header({key: header[key] for key in keys}))


def test_each_source_is_read_once(small_result, tmp_path, monkeypatch):
    windows, kind = [], type(small_result.cube.store)
    read = kind.read
    monkeypatch.setattr(kind, "read", lambda store, box: windows.append(box) or read(store, box))
    small_result.write(tmp_path / "tables", products="catalogue,mask,noise")
    assert not windows
    small_result.write(tmp_path / "all", products=list(WRITERS["line"]))
    assert len(windows) == len(small_result.sources)


def test_default_products_import_nothing_heavy():
    code = """
import sys
from radiosift.products.choices import DEFAULT_PRODUCTS, load_writer
for name in DEFAULT_PRODUCTS.split(","):
    load_writer(name, "line")
assert not {"matplotlib", "PIL", "scipy.ndimage", "astropy.cosmology"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_folder_of_the_users_is_never_removed(result, tmp_path):
    (tmp_path / "sources").mkdir()
    (tmp_path / "sources/notes.txt").touch()
    with pytest.raises(radiosift.InputError, match="no earlier search made"):
        result.write(tmp_path, products="cubelets", overwrite=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["sources", "notes.txt"]


def test_heat_pictures_come_with_any_products(result, tmp_path):
    heat = HeatMaps(np.eye(4), np.eye(4) + 1, (0, 120, 0, 100))
    pictures = partial(write_heat_pictures, heat, np.ones((2, 3)), "cube")
    replace(result, write_extras=pictures).write(tmp_path, products="catalogue")
    assert {path.name for path in tmp_path.glob("*.png")} == {"heat_map.png", "sources.png"}


def test_every_table_and_mask_has_a_version(folder):
    assert {QTable.read(path).meta["format_version"] for path in folder.glob("*.ecsv")} == {1}
    assert radiosift.__version__ in fits.getval(folder / "mask.fits", "ORIGIN", 1)


def test_unknown_moment_or_source_is_refused(result):
    with pytest.raises(radiosift.InputError, match="0, 1 or 2"):
        result.moment(3)
    for source in (0, -1, 99, "1"):
        with pytest.raises(radiosift.InputError, match="Give an id from 1"):
            result.spectrum(source=source)


def test_products_made_in_tiles_and_on_disk_are_the_same(result, tmp_path, monkeypatch):
    result.write(tmp_path / "whole", products=list(WRITERS["line"]))
    monkeypatch.setattr("radiosift.products.line.cutouts._TILE_VOXELS", 50_000)
    monkeypatch.setattr("radiosift.products.canvas._MOST_HELD_BYTES", 0)
    monkeypatch.setattr("radiosift.products.images._SLAB_VOXELS", 3000)
    monkeypatch.setattr("radiosift.products.line.spectra._BATCH_BYTES", 2000)
    assert len(list(SourceCutouts(result).tiles(1))) > 4
    result.write(tmp_path / "tiled", products=list(WRITERS["line"]))
    for path in (tmp_path / "whole").rglob("*.fits"):
        other = tmp_path / "tiled" / path.relative_to(tmp_path / "whole")
        difference = fits.FITSDiff(path, other, rtol=2e-4, atol=1e-6)
        assert difference.identical, difference.report()
    for name in ("spectra.ecsv", "sofia_cat.xml"):
        whole, tiled = (read_table(tmp_path / each / name) for each in ("whole", "tiled"))
        for key in set(whole.colnames) - {"name"}:
            np.testing.assert_allclose(column(tiled, key), column(whole, key), rtol=1e-4, atol=1e-9)
    whole, tiled = (
        json.loads(
            re.search(r'json">(.*?)</script', (tmp_path / each / "report.html").read_text())[1]
        )
        for each in ("whole", "tiled")
    )
    assert whole["noiseMap"] == tiled["noiseMap"]
    for name in ("intensity", "snr", "velocity"):
        one, other = (b64decode(each["cards"][0][name]["bytes"]) for each in (whole, tiled))
        np.testing.assert_allclose(list(one), list(other), atol=1)
