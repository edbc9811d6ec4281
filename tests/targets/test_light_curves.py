"""Several inputs with `--at`."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import QTable, Table
from astropy.time import Time
from astropy.wcs import WCS
from hypothesis import given
from hypothesis import strategies as st
from painted import TELESCOPE, sigmas, sky

import radiosift
from radiosift import InputError, Quality
from radiosift.cli import main
from radiosift.core.variability import variability
from radiosift.io.observing_time import observing_time

SHAPE = 120, 120


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module("epochs")


def epoch(flare, date, seed, **options):
    """A steady source at (30, 40), and one of `flare` sigma at (90, 80)."""
    hdu = sky((30, 40, 100), (90, 80, flare), shape=SHAPE, seed=seed, **options)
    if date:
        hdu.header["DATE-OBS"] = date
    return hdu


def targets():
    ra, dec = WCS(epoch(1, None, 0).header).celestial.wcs_pix2world([30, 90, 999], [40, 80, 0], 0)
    return Table({"name": ["steady", "flare", "elsewhere"], "ra": ra, "dec": dec})


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    targets().write("at.csv")
    epoch(60, "2021-03-02T12:00:00", 1).writeto("a.fits")
    epoch(1e-3, "2021-03-01T06:00:00", 2).writeto("b.fits")
    epoch(20, None, 3).writeto("c.fits")
    return ["find", "a.fits", "b.fits", "c.fits", "--at", "at.csv", "-o", "out"]


def test_the_command_writes_light_curves_in_order_of_time(files, capsys):
    assert main([*files, "--products", "mask"]) == 0
    epochs, summary = (QTable.read(f"out/{name}.ecsv") for name in ("epochs", "variability"))
    assert epochs.colnames[:5] == ["target", "input", "time", "flux", "flux_err"]
    assert epochs["target"].tolist() == ["steady"] * 3 + ["flare"] * 3
    assert epochs["input"].tolist() == ["b.fits", "a.fits", "c.fits"] * 2
    assert Time(epochs["time"][:2]).mjd.tolist() == [59274.25, 59275.5] == list(epochs["mjd"][:2])
    assert epochs["time"].mask[2] and epochs["mjd"].mask[2]
    assert "The time is empty" in capsys.readouterr().out.split("c.fits.")[0].splitlines()[-1]
    assert sigmas(epochs["flux"]) == pytest.approx([100, 100, 100, 0, 60, 20], abs=3)
    assert sigmas(epochs["flux_err"]) == pytest.approx([1] * 6, abs=0.2)
    assert summary["epochs"].tolist() == [3, 3, 0]
    assert summary["detections"].tolist() == [3, 2, 0]
    assert summary["V"][:2].tolist() == pytest.approx([0.01, 1.146], abs=0.06)
    assert summary["p_steady"][0] > 0.01 > summary["p_steady"][1]
    assert summary["eta"].mask.tolist() == [False, False, True]

    before = Path("out/epochs.ecsv").read_text()
    assert main([*files, "--products", "mask"]) == 0
    assert capsys.readouterr().out.count("already done") == 3
    assert Path("out/epochs.ecsv").read_text() == before
    radiosift.light_curves(files[1:4], at="at.csv").write("api")
    assert Path("api/epochs.ecsv").read_text() == before


def test_a_failing_input_is_left_out_even_if_it_has_earlier_results(files, capsys):
    assert main([*files, "--products", "catalogue"]) == 0
    Path("b.fits").write_text("cut short")
    assert main([*files, "--products", "catalogue"]) != 0
    assert set(QTable.read("out/epochs.ecsv")["input"]) == {"a.fits", "c.fits"}
    assert "search failed: b.fits" in capsys.readouterr().out
    with pytest.warns(UserWarning, match="b.fits is left out"):
        assert list(radiosift.light_curves(files[1:4], at="at.csv").failed) == ["b.fits"]
    with pytest.raises(InputError, match=r"b\.fits"):
        radiosift.light_curves(["b.fits"], at="at.csv")
    with pytest.raises(InputError, match="a list of inputs"):
        radiosift.light_curves("a.fits", at="at.csv")


def test_light_curves_replace_no_file_of_the_user(files, capsys):
    Path("out").mkdir()
    Path("out/variability.ecsv").write_text("mine")
    assert main(files) != 0
    assert "holds no light curves" in capsys.readouterr().err
    assert [path.name for path in Path("out").iterdir()] == ["variability.ecsv"]
    assert Path("out/variability.ecsv").read_text() == "mine"


def test_epochs_may_differ_in_beam_grid_unit_and_field(small_mock):
    other = replace(TELESCOPE, beam_pix=3.2, beam_ratio=1.4, pixel_arcsec=3, beam_pa_deg=30)
    coarse = sky((45, 50, 100), (75, 70, 60), shape=SHAPE, telescope=other)
    coarse.data *= 1000
    coarse.header["BUNIT"] = "mJy/beam"
    half = epoch(60, None, 4)
    half = fits.PrimaryHDU(half.data[..., :70], half.header)
    inputs = [epoch(60, None, 1), coarse, half]
    curves = radiosift.light_curves(inputs, at=targets())
    assert curves.variability["epochs"].tolist() == [3, 2, 0]
    assert sigmas(curves.epochs["flux"]) == pytest.approx([100] * 3 + [60] * 2, abs=3)
    mixed = radiosift.light_curves([inputs[0], small_mock.cube()], at=targets())
    assert set(mixed.epochs["input"]) == {"input 1"}
    assert "different kinds of flux: input 2" in mixed.notes[0]


def test_a_resolved_source_keeps_its_whole_flux_and_is_never_measured_in_two_ways():
    wide = [sky((60, 60, 300, 2, 2, 0), shape=SHAPE, seed=seed) for seed in (1, 2)]
    at = Table({"x": [60], "y": [60], "name": ["twice"]})[[0, 0]]
    curves = radiosift.light_curves(wide, at=at)
    assert sigmas(curves.epochs["flux"]) == pytest.approx([300] * 4, rel=0.1)
    assert curves.variability["epochs"].tolist() == [2, 2]
    curves = radiosift.light_curves([*wide, sky(shape=SHAPE)], at=at)
    assert curves.epochs["flux"].mask.tolist() == [False, False, True] * 2
    assert "Extended targets that were not found in every epoch: 2" in curves.notes[-1]
    flare = [sky((60, 60, 300, 0.6, 0.6, 0), shape=SHAPE), sky(shape=SHAPE)]
    curves = radiosift.light_curves(flare, at=at[:1])
    assert all(curves.epochs["flags"] & Quality.FORCED)
    assert curves.variability["detections"].tolist() == [1]
    assert curves.variability["eta"][0] > 1e4
    assert "Resolved targets" in curves.notes[-1]


def test_light_curves_agree_with_selavy(data, benchmark):
    for ratios, absent in benchmark.selavy_ratios(data / "continuum").values():
        assert len(ratios) == 20
        assert ratios == pytest.approx(1, abs=0.005)
        assert np.abs(absent).max() < 3


def test_steady_sources_scatter_as_their_errors_say(benchmark):
    names = "5 sigma", "1000 sigma", "20 sigma beside 2000"
    scenes = {name: benchmark.SCENES[name] for name in names}
    figures = benchmark.steady_sources(scenes, 21, 5, seed=100, beams_vary=True)
    for (_, scene), (scatter, flux, _) in figures.items():
        assert scatter == pytest.approx(1, abs=0.2)
        assert flux == pytest.approx(1, abs=0.06 if scene == "5 sigma" else 0.015)


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.floats(1, 100), st.floats(0.1, 10)), min_size=1, max_size=12
    )
)
def test_v_and_eta_are_those_of_the_transient_pipelines(rows):
    target, flux, error = map(np.array, zip(*rows, strict=True))
    found = variability(np.append(target, 0), np.append(flux, np.nan), np.append(error, 1), 3)
    for number in range(3):
        s, w = flux[target == number], error[target == number] ** -2
        n = len(s)
        assert found["epochs"][number] == n
        if n < 2:
            assert np.isnan([found["V"][number], found["eta"][number]]).all()
            continue
        eta = n / (n - 1) * (np.mean(w * s**2) - np.mean(w * s) ** 2 / np.mean(w))
        assert found["eta"][number] == pytest.approx(eta, abs=1e-6)
        assert found["V"][number] == pytest.approx(s.std(ddof=1) / s.mean(), abs=1e-9)


@pytest.mark.parametrize(
    ("cards", "time"),
    [
        ({"DATE-OBS": "2020-08-03T04:33:55.479"}, "2020-08-03T04:33:55.479"),
        ({"DATE-OBS": "2020-08-03 04:33:55Z"}, "2020-08-03T04:33:55.000"),
        ({"DATE-OBS": "2020-08-03", "TIME-OBS": "04:30:00"}, "2020-08-03T04:30:00.000"),
        ({"DATE-OBS": "2020-08-03", "MJD-OBS": 59064.25}, "2020-08-03T06:00:00.000"),
        ({"DATE-OBS": "2020-08-09T01:00:00", "MJD-OBS": 59064.25}, "2020-08-09T01:00:00.000"),
        ({"DATE-OBS": "soon", "MJD-OBS": 59064.25}, "2020-08-03T06:00:00.000"),
        ({"DATE-OBS": "10/12/95"}, "1995-12-10T00:00:00.000"),
        ({"DATE-OBS": "20020708"}, "2002-07-08T00:00:00.000"),
        ({"DATE-OBS": "2020/08/03/04:30:00"}, "2020-08-03T04:30:00.000"),
        ({"OBSTIME": 2459064.75}, "2020-08-03T06:00:00.000"),
        ({"MJD-OBS": 59064, "DATE-AVG": "2020-08-03T05:00:00"}, "2020-08-03T05:00:00.000"),
        ({"MJD-OBS": 59064, "DATE-END": "2020-08-03T04:00:00"}, "2020-08-03T02:00:00.000"),
        ({"MJD-BEG": 59064, "MJD-END": 59065}, "2020-08-03T12:00:00.000"),
        ({"MJD-OBS": 59064.5, "TIMESYS": "TAI"}, "2020-08-03T11:59:23.000"),
        ({"MJD-OBS": 59064.5, "TIMESYS": "tt(TAI)"}, "2020-08-03T11:58:50.816"),
        ({"MJD-OBS": 59064.5, "TIMESYS": "GPS"}, "2020-08-03T11:59:42.000"),
        ({"MJD-OBS": 59064.5, "TIMESYS": "LOCAL"}, None),
        ({"DATE-OBS": "1858-11-17T00:00:00", "MJD-OBS": 0.0}, None),
        ({"DATE-OBS": "1999-11-", "DATE": "2020-01-01"}, None),
    ],
)
def test_times_from_headers(cards, time):
    assert observing_time(fits.Header(cards)) == time


@given(
    st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=30) | st.floats(-9e9, 9e9)
)
def test_no_date_stops_a_search(value):
    time = observing_time(fits.Header({"DATE-OBS": value, "MJD-AVG": value, "TIME-OBS": value}))
    assert time is None or 1930 <= Time(time).jyear <= 2201


def test_casa_and_miriad_images_have_their_time(data):
    for kind in ("image", "miriad"):
        header = radiosift.open_cube(data / "formats" / f"M17_SWex_unit.{kind}").header
        assert observing_time(header).startswith("2016-04-03T13:0")
