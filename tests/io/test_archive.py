"""Whatever goes into an archive comes out the same, to the bit and the type."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import radiosift
from radiosift.core.quality import Quality
from radiosift.io.archive import read_archive, write_archive
from radiosift.io.notes import Caution
from radiosift.io.wcs.beams import beam_table
from radiosift.io.wcs.product_headers import Headers
from radiosift.line.source import Estimate

RECORD = np.dtype([("x", float), ("flux", float), ("xy", np.float32, 2), ("on", bool)])
SHAPES = hnp.array_shapes(min_dims=0, min_side=0, max_side=4)
LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**62), 2**62),
    st.floats(),
    st.floats(width=32).map(np.float32),
    st.text(max_size=5),
    st.text(max_size=5).map(Caution),
    st.integers(0, 255).map(Quality),
    st.slices(9),
    st.builds(Estimate, st.floats(), st.floats().map(np.float64)),
    hnp.arrays(st.sampled_from([np.dtype(each) for each in (bool, ">f4", "U3", RECORD)]), SHAPES),
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.lists(inner, max_size=20),
        st.tuples(inner, inner),
        st.dictionaries(st.text(max_size=3) | st.integers(0, 9), inner, max_size=3),
    ),
    max_leaves=30,
)


def packed(value):
    write_archive(file := io.BytesIO(), value, 1)
    return file.getvalue()


def again(value):
    return read_archive(io.BytesIO(packed(value)), 1)


def spelled(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, list | tuple | dict):
        return type(value), [*map(spelled, value.items() if isinstance(value, dict) else value)]
    return type(value), repr(value)


@settings(max_examples=80)
@given(VALUES)
def test_values_come_back(value):
    assert spelled(again(value)) == spelled(value)


def test_records_that_repeat_earlier_ones_take_little_room():
    rng = np.random.default_rng(0)
    first = np.zeros(5000, RECORD)
    first["x"], first["flux"] = rng.normal(size=(2, 5000))
    first["x"][:3] = np.nan, 0, first["x"][7]
    second = np.repeat(first[["x", "flux"]].astype([("x", float), ("flux", float)]), 2)[1:]
    second["flux"][::50] += 1
    assert spelled(again({"a": first, "b": second})) == spelled({"a": first, "b": second})
    assert len(packed({"a": first, "b": second})) < 1.2 * len(packed(first))


def test_an_object_that_is_met_twice_is_one_again():
    shared = np.arange(3)
    found = again({"a": Estimate(shared, 1), "b": "text", "c": Quality(1)} | {"d": (shared, 2)})
    assert found["a"].value is found["d"][0]


def test_astropy_objects_come_back():
    table = beam_table(*np.ones((3, 4)))
    header = fits.Header.fromstring("".join(each.ljust(80) for each in ("A = 1", "B\t = 'x", "C=")))
    header["BUNIT"] = "K"
    found = again([u.mJy / u.beam, [1, 2] * u.km, Path("/a/b"), table, header])
    assert found[0] == u.mJy / u.beam
    assert np.array_equal(found[1], [1, 2] * u.km)
    assert found[2] == Path("/a/b")
    assert found[3].data["BMAJ"].tolist() == [1] * 4
    assert found[3].columns["BMAJ"].unit == table.columns["BMAJ"].unit
    assert found[4]["BUNIT"] == "K"


def test_the_coordinates_of_real_files_come_back_to_the_bit(data):
    for path in sorted([*data.glob("line/*.fits"), *data.glob("continuum/*.fits")]):
        cube = radiosift.open_cube(path)
        write_archive(file := io.BytesIO(), cube, 1, lambda it: None if it is cube.store else it)  # noqa: B023
        found = read_archive(io.BytesIO(file.getvalue()), 1)
        assert Headers(found).cube() == Headers(cube).cube(), path
        places = [each.sky.wcs_pix2world([[0, 0], [7.5, 9]], 0) for each in (found, cube)]
        np.testing.assert_array_equal(*places)


def with_outline(content, change):
    """Give the archive after `change` has edited the node of its one value."""
    with np.load(io.BytesIO(content)) as arrays:
        members = dict(arrays)
    outline = json.loads(members["outline"].tobytes())
    change(outline["value"])
    members["outline"] = np.frombuffer(json.dumps(outline).encode(), np.uint8)
    np.savez(file := io.BytesIO(), **members)
    return io.BytesIO(file.getvalue())


def test_fields_may_be_added_with_a_default_or_dropped():
    axis = packed(radiosift.mock(size=32, channels=16, galaxies=0).cube().spectral)

    def rename(node):
        node["fields"]["retired"] = node["fields"].pop("unknown_channels")

    found = read_archive(with_outline(axis, rename), 1)
    assert found.unknown_channels == 0
    assert not hasattr(found, "retired")
    with pytest.raises(ValueError, match="frame is missing"):
        read_archive(with_outline(axis, lambda node: node["fields"].pop("frame")), 1)


@pytest.mark.parametrize(
    "name", ["zipfile:ZipFile", "radiosift.io.archive:read_archive", "radiosift.io.results:Path"]
)
def test_only_radiosifts_records_are_read(name):
    with pytest.raises(ValueError, match="not one of radiosift"):
        read_archive(with_outline(packed(Estimate(1, 2)), lambda node: node.update(type=name)), 1)


def test_only_they_are_written():
    @dataclass
    class Mine:
        value: int

    for value in (Mine(1), zipfile.ZipInfo(), len):
        with pytest.raises(TypeError, match="cannot be stored"):
            packed(value)
