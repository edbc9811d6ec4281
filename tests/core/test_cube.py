import numpy as np
import pytest

import radiosift

ALL = slice(None)


@pytest.mark.parametrize("window", [(3, ALL, ALL), (ALL, ALL), (ALL, slice(0, 9, 2), ALL)])
def test_a_window_that_would_be_misread_is_refused(small_file, window):
    with pytest.raises(radiosift.InputError, match="three slices"):
        radiosift.open_cube(small_file).read(window)


def test_a_computed_level_is_laid_out_like_a_stored_one(small_file):
    coarse = radiosift.open_cube(small_file).read((slice(0, 2), ALL, ALL), level=1)
    assert coarse.flags.c_contiguous and coarse.dtype == np.float32
