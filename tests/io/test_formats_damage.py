"""Bad and damaged files give a result or one line, and leave nothing half written.

RADIOSIFT_MUTATIONS sets how many mutations of each kind of file are opened and read. A tenth as
many go through the whole of `find`.
"""

import gzip
import os
import struct
import time

import h5py
import imagecodecs
import numpy as np
import pytest
from astropy.io import fits
from skies import galaxy, sky
from test_formats import as_casa, as_idia, as_miriad, as_ndf
from test_reading import beams_table, fpacked, scaled_integers, spelled, stokes_third

import radiosift
from radiosift import InputError, open_cube
from radiosift.cli import main

MUTATIONS = int(os.environ.get("RADIOSIFT_MUTATIONS", 60))
KINDS = [
    "plain.fits",
    "beams.fits",
    "integers.fits",
    "tiles.fz",
    "cube.gz",
    "a.jpx",
    "a.jph",
    "a.jp2",
]
VALUES = [
    *("0", "-1", "1", "2", "7", "999", "2147483648", "1E-30", "1E30", "-1E300", "1E-5", "0.3"),
    *("45.0", "T", "''", "'NaN'", "'FREQ'", "'VOPT'", "'STOKES'", "'km/s'", "'K'", "(1,2)", ""),
]


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    folder, hdu = (
        tmp_path_factory.mktemp("good"),
        sky(galaxy(10, 10, 12, 40), shape=(24, 20, 20)).hdu(),
    )
    for name, respell in zip(
        KINDS, (stokes_third, beams_table, scaled_integers, fpacked), strict=False
    ):
        spelled(respell, folder / name, hdu)
    hdu.writeto(folder / "cube.fits")
    (folder / "cube.gz").write_bytes((folder / "cube.fits").read_bytes())
    for name in ("a.jpx", "a.jph"):
        radiosift.compress(folder / "beams.fits", folder / name, threads=1)
    # A stranger's file has no checksums, so its damage reaches the decoder.
    samples = np.rint(2000 + 1e5 * hdu.data).astype(np.uint16).transpose(1, 2, 0)
    (folder / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(samples, codecformat="jp2"))
    return folder


def mutated(data, kind, seed):
    rng, data = np.random.default_rng([seed, KINDS.index(kind)]), bytearray(data)
    cards = [at for at in range(0, len(data), 80) if data[at + 8 : at + 10] == b"= "]
    # Most damage goes near the start, where the structure is.
    at, way = int(len(data) * rng.random() ** 3), rng.integers(10)
    if way < 5 and cards and not kind.startswith("a."):
        for at in rng.choice(cards, rng.integers(1, 3)):
            data[at + 10 : at + 80] = rng.choice(VALUES).rjust(20).ljust(70).encode()
    elif way == 5:
        del data[at:]
    elif way == 6:
        data[at:at] = rng.bytes(rng.integers(1, 9))
    elif way == 7:
        data[at : at + 4] = rng.choice([0, 2**32 - 1, 2**31 - 1, 1]).item().to_bytes(4)
    else:
        for place in rng.integers(0, len(data), 8) if way == 8 else [at]:
            data[place] = rng.integers(256)
    return gzip.compress(data, 1) if kind == "cube.gz" else data


@pytest.mark.parametrize("kind", KINDS)
def test_a_mutated_file_is_read_or_refused(good, kind, tmp_path):
    path, data = tmp_path / kind, (good / kind).read_bytes()
    for seed in range(MUTATIONS):
        path.write_bytes(mutated(data, kind, seed))
        started = time.process_time()
        try:
            cube = open_cube(path)
            assert cube.read().shape == cube.shape
        except InputError as error:
            assert kind in str(error), seed
            assert "\n" not in str(error), seed
        assert time.process_time() - started < 5, seed


@pytest.mark.parametrize("kind", KINDS)
def test_a_mutated_file_is_searched_or_refused(good, kind, tmp_path, capsys):
    path, data = tmp_path / kind, (good / kind).read_bytes()
    for seed in range(MUTATIONS // 10):
        path.write_bytes(mutated(data, kind, seed))
        out, started = tmp_path / str(seed), time.process_time()
        options = ["--threads", "1", "--products", "catalogue,mask,moments"]
        failed = main(["find", str(path), "-o", str(out), *options])
        assert capsys.readouterr().err.count("\n") == failed, seed
        assert not out.exists() if failed else (out / "run.json").exists()
        assert time.process_time() - started < 10, seed


def folder_of(*names):
    def make(path, good):
        path.mkdir()
        for name in names:
            (path / name).write_bytes(b"\xff" * 64)

    return make


def cut(write, item):
    def make(path, good):
        write(good / "cube.fits", path)
        os.truncate(path / item, (path / item).stat().st_size // 2)

    return make


def with_card(key, value, pack=bytes):
    def make(path, good):
        data = (good / "cube.fits").read_bytes()
        at = data.index(f"{key:8}=".encode())
        path.write_bytes(pack(data[: at + 10] + f"{value:>20}".encode() + data[at + 30 :]))

    return make


def damaged_tile(path, good):
    data = (good / "tiles.fz").read_bytes()
    path.write_bytes(data[:-6000] + bytes(6000))


def nested_boxes(path, good):
    nest = b"".join(struct.pack(">I4s", 8 * depth, b"asoc") for depth in range(5000, 0, -1))
    path.write_bytes((good / "a.jpx").read_bytes()[:12] + nest)


def uvfits(path, good):
    groups = fits.GroupData(np.zeros((2, 1, 3)), parnames=["UU"], pardata=[[0, 1]], bitpix=-32)
    fits.GroupsHDU(groups).writeto(path)


BAD = {
    "MeasurementSet": (folder_of("table.dat", "ANTENNA"), "radiosift image"),
    "MIRIAD visibilities": (folder_of("header", "visdata"), "radiosift image"),
    "UVFITS": (uvfits, "radiosift image"),
    "old NDF": (lambda path, good: path.write_bytes(b"SDS\x04" + bytes(508)), "ndfcopy"),
    "other HDF5": (lambda path, good: h5py.File(path, "w").close(), "Export it as FITS"),
    "junk CASA": (folder_of("table.dat"), "damaged CASA"),
    "junk MIRIAD": (folder_of("header"), "damaged MIRIAD"),
    "cut CASA": (cut(as_casa, "table.f0_TSM0"), "truncated"),
    "cut MIRIAD": (cut(as_miriad, "image"), "truncated"),
    "cut MIRIAD mask": (cut(as_miriad, "mask"), "truncated"),
    "cut IDIA": (cut(as_idia, ""), "truncated"),
    "cut NDF": (cut(as_ndf, ""), "truncated"),
    "claims a petabyte": (with_card("NAXIS3", 10**12), "truncated"),
    "gzip claims a petabyte": (with_card("NAXIS3", 10**12, gzip.compress), "truncated"),
    "a billion axes": (with_card("NAXIS", 10**9), "damaged"),
    "negative length": (with_card("NAXIS3", -2), "damaged"),
    "endless header": (
        lambda path, good: path.write_bytes(gzip.compress(b"SIMPLE".ljust(2**25), 1)),
        "no END",
    ),
    "damaged tile": (damaged_tile, "cannot be read"),
    "nested boxes": (nested_boxes, "bad"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_input_gets_one_line(good, kind, tmp_path, capsys):
    make, cause = BAD[kind]
    make(tmp_path / "bad", good)
    assert main(["find", str(tmp_path / "bad"), "-o", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "bad" in line.replace(str(tmp_path), "")
    assert cause in line
    assert [each.name for each in tmp_path.iterdir()] == ["bad"]


def test_nothing_is_written_inside_an_input(good, tmp_path):
    as_miriad(good / "cube.fits", tmp_path / "cube")
    with pytest.raises(InputError, match="inside the input"):
        radiosift.extract(tmp_path / "cube", tmp_path / "cube" / "copy.fits")
