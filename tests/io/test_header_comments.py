import numpy as np
from folders import mock_hdu

import radiosift
from radiosift.io.wcs.stored_axes import header_comments


def test_numbers_are_spelled_plainly():
    hdu = mock_hdu("continuum").copy()
    hdu.header["CRPIX1"] = np.float64(12.5)
    assert "CRPIX1 = 12.5" in header_comments(radiosift.open_cube(hdu))
