"""Boxes, markers and packets, against other encoders and against damage."""

import io
import shutil
import struct
import subprocess
import time

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from radiosift import InputError
from radiosift.jpeg2000 import boxes, markers
from radiosift.jpeg2000.boxes import pack_box, read_boxes
from radiosift.jpeg2000.cache import BlockCache
from radiosift.jpeg2000.codestream import Codestream
from radiosift.jpeg2000.labels import pack_labels, read_labels
from radiosift.jpeg2000.markers import Marker
from radiosift.jpeg2000.reading import Reader
from radiosift.jpeg2000.store import Jpeg2000Store

ORDERS = ["LRCP", "RLCP", "RPCL", "PCRL", "CPRL"]


def picture(rows, columns, seed=0):
    """Three planes, flat on the left, so that some code-blocks are never included."""
    planes = np.random.default_rng(seed).integers(64, 192, (rows, columns, 3), np.uint8)
    planes[:, : columns // 2] = 128
    return planes


def encoded(planes, **options):
    stream = io.BytesIO()
    Image.fromarray(planes).save(stream, "JPEG2000", **{"no_jp2": True} | options)
    return stream.getvalue()


def read_all(data, level=0, layers=None):
    store = Jpeg2000Store(Reader(data), "file", BlockCache())
    channels, rows, columns = store.shape
    window = slice(0, channels), slice(0, -(-rows >> level)), slice(0, -(-columns >> level))
    return store.read_level(window, level, layers)


box_trees = st.recursive(
    st.tuples(st.sampled_from([b"lbl ", b"free", b"xml "]), st.binary(max_size=20)),
    lambda inner: st.tuples(st.just(b"asoc"), st.lists(inner, max_size=3)),
)


@given(st.lists(box_trees, max_size=4), st.booleans())
def test_boxes_come_back_as_packed(trees, long):
    def pack(kind, contents):
        if kind == b"asoc":
            contents = b"".join(pack(*child) for child in contents)
        return (
            boxes.long_box_head(kind, len(contents)) + contents
            if long
            else pack_box(kind, contents)
        )

    def unpack(box):
        return box.kind, list(map(unpack, box.children)) if box.kind == b"asoc" else box.read(data)

    data = b"".join(pack(*tree) for tree in trees)
    assert list(map(unpack, read_boxes(data))) == trees


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from([b"asoc", b"nlst", b"roid"])
        | st.integers(0, 40).map(struct.Struct(">I").pack)
    )
)
def test_any_boxes_are_read_or_refused(words):
    data = b"".join(words)
    try:
        found = read_boxes(data)
        assert read_labels(data, found).shape[1] == 3
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert (found[-1].stop if found else 0) == len(data)


def test_deep_nesting_is_refused():
    heads = (struct.pack(">I4s", 8 * depth, b"asoc") for depth in range(5000, 0, -1))
    with pytest.raises(InputError, match="nested more than 32 deep"):
        Reader(boxes.SIGNATURE + b"".join(heads))


@given(st.lists(st.tuples(*[st.integers(0, 16000)] * 3), max_size=5))
def test_labels_come_back_even_beside_an_edge(positions):
    xyz = np.array(positions, float).reshape(-1, 3)
    data = pack_labels(xyz, ["<é>"] * len(xyz))
    np.testing.assert_array_equal(read_labels(data, read_boxes(data)), xyz)


def test_a_region_may_have_its_own_association():
    region = pack_box(b"roid", b"\x01", struct.pack(">3B4I", 0, 0, 0, 10, 20, 100, 100))
    channel = pack_box(b"nlst", struct.pack(">I", 0x02000007))
    data = pack_box(b"asoc", channel, pack_box(b"asoc", region))
    assert read_labels(data, read_boxes(data)).tolist() == [[60, 70, 7]]


@given(st.lists(st.integers(1, 2**32 - 1), min_size=1), st.sampled_from([1, 20_000]))
def test_packet_lengths_come_back(lengths, repeats):
    lengths = (lengths * repeats)[:20_000]
    data = markers.pack_lengths(lengths) + markers.SOD
    segments, _ = markers.read_segments(data, 0, len(data), "test")
    packed = b"".join(data[start + 1 : stop] for _, start, stop in segments)
    assert markers.unpack_lengths(packed).tolist() == lengths


layouts = st.fixed_dictionaries(
    {
        "progression": st.sampled_from(ORDERS),
        "num_resolutions": st.integers(1, 3),
        "codeblock_size": st.sampled_from([(4, 4), (8, 32), (64, 64)]),
        "quality_layers": st.sampled_from([[4], [40, 10, 2]]),
        "irreversible": st.booleans(),
        "mct": st.integers(0, 1),
    },
    optional={
        "precinct_size": st.sampled_from([(16, 16), (32, 64)]),
        "tile_size": st.sampled_from([(32, 32), (40, 27), (64, 32)]),
    },
)


@given(layouts, st.integers(0, 2), st.integers(1, 3))
def test_packets_are_found_as_the_encoder_lists_them(layout, level, layers):
    planes = picture(76, 92)
    plain, listed = encoded(planes, **layout), encoded(planes, plt=True, **layout)
    parsed, told = Codestream(plain), Codestream(listed)
    for tile in range(told.size.tiles):
        _, lengths = told.packets(tile, range(3))
        # The list takes room, which can leave the encoder less for the packets themselves.
        told._tiles[tile].index, told._tiles[tile].length_segments = None, [[]]
        np.testing.assert_array_equal(told.packets(tile, range(3))[1], lengths)
    whole = imagecodecs.jpeg2k_decode(plain, planar=True)
    np.testing.assert_array_equal(read_all(plain), whole)
    if "tile_size" not in layout:
        image = Image.open(io.BytesIO(plain))
        level = min(level, parsed.levels)
        image.reduce, image.layers = level, min(layers, parsed.layers)
        # Pillow heeds the layers only when it also reduces.
        ours = read_all(plain, level, layers if level else None)
        image.load()
        np.testing.assert_array_equal(ours, np.moveaxis(np.asarray(image), 2, 0))


@pytest.mark.skipif(not shutil.which("opj_compress"), reason="needs the OpenJPEG tools")
@pytest.mark.parametrize(
    "options",
    [
        "-M 1",
        "-M 4",
        "-M 63 -SOP -EPH",
        "-I -t 45,37 -TP R -p RPCL -c [32,32],[16,16]",
        "-I -t 64,64 -TP C -p CPRL -PLT -TLM",
        "-mct 0 -ROI c=1,U=4",
        "-POC T1=0,0,3,2,3,CPRL/T1=2,0,3,4,3,LRCP",
    ],
)
def test_coding_options_decode_as_in_openjpeg(options, tmp_path):
    def run(command):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)

    Image.fromarray(picture(100, 110)).save(tmp_path / "in.ppm")
    run(f"opj_compress -i in.ppm -o a.j2k -n 4 -b 16,16 -r 20,5,1 {options}")
    for level, layers in ((0, 3), (1, 2), (3, 1)):
        run(f"opj_decompress -i a.j2k -o out.raw -r {level} -l {layers}")
        ours = read_all((tmp_path / "a.j2k").read_bytes(), level, layers)
        np.testing.assert_array_equal(ours.ravel(), np.fromfile(tmp_path / "out.raw", np.uint8))


@pytest.mark.parametrize("reversible", [True, False])
def test_a_strangers_htj2k_is_read(reversible):
    planes = np.random.default_rng(0).integers(-900, 900, (5, 150, 140), np.int16)
    data = imagecodecs.htj2k_encode(planes, planar=True, reversible=reversible, tile=(64, 64))
    np.testing.assert_allclose(read_all(bytes(data)), planes, atol=0 if reversible else 3)


SMALL = encoded(picture(40, 40), quality_layers=[20, 5], tile_size=(32, 32), num_resolutions=3)


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(st.integers(0, 140) | st.integers(0, len(SMALL) - 1), st.integers(0, 255)),
        min_size=1,
        max_size=3,
    )
)
def test_a_changed_codestream_is_read_or_refused_at_once(changes):
    data = bytearray(SMALL)
    for place, value in changes:
        data[place] = value
    started = time.process_time()
    try:
        reader = Reader(bytes(data))
        assert reader.block(0, 0, 0, None).shape == reader.codestream.size.tile_area(0).shape
    except InputError as error:
        assert "\n" not in str(error)
    assert time.process_time() - started < 3


@given(st.integers(0, len(SMALL) - 1))
def test_a_strangers_truncated_codestream_is_refused(length):
    with pytest.raises(InputError, match=r"truncated|does not start"):
        Reader(SMALL[:length])


@pytest.mark.parametrize(
    ("place", "value", "feature"),
    [
        (6, b"\x80\x10", "Part 2 extensions"),
        (16, b"\0\0\0\1", "an image offset"),
        (43, b"\2", "subsampled components"),
        (8, struct.pack(">6I", 2**15, 2**15, 0, 0, 2**15, 2**15), "tiles of more than"),
        (SMALL.index(struct.pack(">H", Marker.COM)) + 1, b"\x60", "packed packet headers"),
    ],
)
def test_a_feature_is_refused_by_name(place, value, feature):
    with pytest.raises(InputError, match=f"uses {feature}"):
        Reader(SMALL[:place] + value + SMALL[place + len(value) :])


def test_several_codestreams_are_refused():
    with pytest.raises(InputError, match="several codestreams"):
        Reader(boxes.SIGNATURE + 2 * pack_box(b"jp2c", SMALL))
