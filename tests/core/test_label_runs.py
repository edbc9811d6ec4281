"""Labels as runs, against the same work on arrays."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from radiosift.core.labels import Labels, runs_of


@st.composite
def arrays(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape, share = rng.integers(1, 9, 3), draw(st.sampled_from([0, 0.05, 0.2, 0.9]))
    return rng.choice([3, 4, 900], shape, p=[0.8, 0.1, 0.1]) * (rng.random(shape) < share)


def labels_of(values):
    return Labels.joined(values.shape, [runs_of(values)])


@given(arrays(), st.data())
def test_runs_hold_just_the_array(values, data):
    labels = labels_of(values)
    starts = [data.draw(st.integers(0, size - 1)) for size in values.shape]
    stops = [data.draw(st.integers(at + 1, n)) for at, n in zip(starts, values.shape, strict=True)]
    window = tuple(map(slice, starts, stops))
    np.testing.assert_array_equal(labels.read(window), values[window])
    rows = labels.rows_at(np.indices(values.shape).reshape(3, -1)[::-1].T)
    np.testing.assert_array_equal(np.append(labels.ids, 0)[rows], values.ravel())
    for row, label in enumerate(labels.ids):
        box, mask = labels.mask(row)
        assert [box] == ndimage.find_objects((values == label).astype(int))
        np.testing.assert_array_equal(mask, values[box] == label)


@given(arrays())
def test_islands_are_those_of_scipy(values):
    islands, _ = ndimage.label(values, np.ones((3, 3, 3)))
    np.testing.assert_array_equal(labels_of(np.sign(values)).split().read(), islands)


@given(arrays(), st.integers(2, 8))
def test_islands_that_are_near_enough_are_linked(values, reach):
    places = np.argwhere(values)
    near = np.abs(places[:, None] - places).max(axis=2) <= reach
    expected = connected_components(near)[1] + 1
    np.testing.assert_array_equal(
        labels_of(np.sign(values)).split(reach).read()[values > 0], expected
    )


@given(arrays(), st.data())
def test_a_label_is_the_same_only_if_every_voxel_is(values, data):
    other = values.copy()
    other.flat[data.draw(st.integers(0, values.size - 1))] = data.draw(st.sampled_from([0, 3, 5]))
    labels, same = labels_of(values), labels_of(values).same_as(labels_of(2 * other))
    for label, twin in zip(labels.ids, same, strict=True):
        alike = [
            2 * each for each in (3, 4, 5, 900) if np.all((other == each) == (values == label))
        ]
        assert twin == sum(alike)


@given(st.integers(0, 10**6))
def test_the_earlier_mask_wins(seed):
    rng, masks, expected = np.random.default_rng(seed), [], np.zeros((20, 20, 20), int)
    for label in range(1, rng.integers(1, 12)):
        start, size = rng.integers(0, 12, 3), rng.integers(1, 9, 3)
        window, mask = tuple(map(slice, start, start + size)), rng.random(size) < 0.7
        expected[window][mask & (expected[window] == 0)] = label
        masks.append((window, mask))
    np.testing.assert_array_equal(Labels.painted(expected.shape, masks).read(), expected)
