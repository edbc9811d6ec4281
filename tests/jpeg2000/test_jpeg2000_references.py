"""Files that others wrote: stand-ins for gfinder's, and the standard's conformance set."""

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits

import radiosift
from radiosift import InputError
from radiosift.cli.info import info
from radiosift.io.compressing import compress
from radiosift.io.extracting import extract
from radiosift.jpeg2000.boxes import HEADER_UUID, pack_box, read_boxes

STAND_INS = ["plain", "deep32", "tiled"]


@pytest.fixture(scope="module")
def folder(data):
    return data / "jpeg2000"


@pytest.fixture(scope="module")
def reference(folder):
    with np.load(folder / "reference.npz") as arrays:
        return dict(arrays)


@pytest.fixture(scope="module")
def labels(folder):
    return np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1)


def with_cards(folder, path, **cards):
    """A copy of plain.jpx with some header cards changed."""
    data = (folder / "plain.jpx").read_bytes()
    box = next(box for box in read_boxes(data) if box.read(data).startswith(HEADER_UUID))
    header = fits.Header.fromstring(box.read(data)[16:].decode(), sep="\n")
    header.update(cards)
    new = pack_box(b"uuid", HEADER_UUID, header.tostring("\n").encode())
    path.write_bytes(data[: box.start - 8] + new + data[box.stop :])
    return radiosift.open_cube(path)


@pytest.mark.parametrize("name", STAND_INS)
@pytest.mark.parametrize(("discard", "layers"), [(0, 15), (1, 5), (2, 15)])
def test_stand_ins_decode_exactly(folder, reference, name, discard, layers, tmp_path):
    out = tmp_path / "out.fits"
    extract(folder / f"{name}.jpx", out, region="z=50:73", discard=discard, layers=layers)
    scale = reference["deep32_scale"] if name == "deep32" else 1
    planes, header = fits.getdata(out, header=True, memmap=False)
    np.testing.assert_array_equal(
        planes[[0, -1]] / scale, reference[f"{name}_d{discard}_l{layers}"]
    )
    assert "BUNIT" not in header
    assert ("CTYPE1" in header) == (name != "tiled")


@pytest.mark.parametrize("name", STAND_INS)
def test_stand_ins_have_their_labels_and_a_sky_at_zero(folder, labels, name):
    cube = radiosift.open_cube(folder / f"{name}.jpx")
    np.testing.assert_array_equal(cube.labels, labels)
    assert (cube.shape, cube.levels, cube.layers, cube.unit) == ((96, 256, 256), 6, 15, None)
    planes = cube.read((slice(0, 96, 1), slice(None), slice(None)), level=2)
    assert abs(np.median(planes)) < 0.05 * planes.std()
    assert cube.has_sky == cube.spectral.known == (name != "tiled")


@pytest.mark.parametrize("name", STAND_INS)
def test_stand_ins_can_be_searched(folder, labels, name):
    catalogue = radiosift.find(folder / f"{name}.jpx").catalogue
    rows = np.column_stack([catalogue[axis] for axis in "xyz"])
    near = (np.abs(rows[:, None] - labels) < [4, 4, 25]).all(axis=2)
    assert near.any(axis=0).sum() >= 8
    assert len(rows) <= 30


def test_the_scale_comes_from_the_header_only_if_the_sky_agrees(folder, reference, tmp_path):
    low, high = float(reference["source_min"]), float(reference["source_max"])
    cube = with_cards(folder, tmp_path / "a.jpx", DATAMIN=low, DATAMAX=high)
    expected = low + (reference["plain_d0_l15"][0] / 65536 + 0.5) * (high - low)
    np.testing.assert_allclose(
        cube.read((slice(50, 51), slice(None), slice(None)))[0], expected, atol=1e-9
    )
    assert cube.unit == u.Jy / u.beam
    assert with_cards(folder, tmp_path / "b.jpx", DATAMIN=low, DATAMAX=2 * high).unit is None


def test_a_header_of_another_shape_gives_no_false_coordinates(folder, tmp_path):
    longer = with_cards(folder, tmp_path / "a.jpx", NAXIS3=4000)
    assert longer.has_sky and not longer.spectral.known
    wider = with_cards(folder, tmp_path / "b.jpx", NAXIS1=4000)
    assert not wider.has_sky and "other rows and columns" in wider.repairs[0]


def test_a_file_without_a_header_says_so_and_can_be_recompressed(folder, labels, tmp_path, capsys):
    info(folder / "tiled.jpx")
    shown = capsys.readouterr().out
    for line in ("Sky       unknown", "Levels    6", "Layers    15", "Labels    16"):
        assert line in shown
    with pytest.raises(InputError, match="no pixel size"):
        radiosift.open_cube(folder / "tiled.jpx", beam="7arcsec")
    compress(folder / "tiled.jpx", tmp_path / "again.jph")
    again = radiosift.open_cube(tmp_path / "again.jph")
    np.testing.assert_array_equal(again.labels, labels)
    plane = again.read((slice(0, 1), slice(None), slice(None)))
    assert not again.has_sky and abs(np.median(plane)) < 0.1 * plane.std()


@pytest.mark.parametrize(("name", "components"), [("p0_13", 4), ("p0_14", 3)])
def test_conformance_files_decode_exactly(folder, name, components, tmp_path):
    extract(folder / "conformance" / f"{name}.j2k", tmp_path / "out.fits")
    planes = fits.getdata(tmp_path / "out.fits", memmap=False)
    for number in range(components):
        pgx = (folder / "conformance" / f"c1{name}-{number}.pgx").read_bytes()
        expected = np.frombuffer(pgx.partition(b"\n")[2], np.uint8)
        np.testing.assert_array_equal(planes[number].ravel(), expected)


@pytest.mark.parametrize("name", ["p0_06", "p0_10", "p1_07"])
def test_other_conformance_files_are_refused_by_feature(folder, name):
    with pytest.raises(InputError, match=f"{name}.j2k uses subsampled components"):
        radiosift.open_cube(folder / "conformance" / f"{name}.j2k")
