"""Cut-outs of plain and odd sources, to be ranked and reviewed."""

import numpy as np
from astropy.io import fits
from PIL import Image
from scipy import ndimage

SIDE, BEAM_PIX = 64, 4.0


def drawn(kind, rng):
    """A source with a peak of 15 to 60, in noise of rms 1."""
    y, x = np.indices((SIDE, SIDE)) - SIDE / 2 + rng.uniform(0, 1, (2, 1, 1))
    z = (x + 1j * y) * np.exp(2j * np.pi * rng.random())
    size, sigma = rng.uniform(8, 11), BEAM_PIX / 2.355
    distance = {
        "point": np.abs(z),
        "double": np.hypot(np.abs(z.real) - size, z.imag),
        "ring": np.abs(z) - 1.5 * size,
    }[kind]
    noise = ndimage.gaussian_filter(rng.standard_normal(z.shape), sigma / 1.4)
    source = rng.uniform(15, 60) * np.exp(-0.5 * (distance / sigma) ** 2)
    return (source + noise / noise.std()).astype(np.float32)


def write_cutouts(folder, suffix=".fits", seed=0, **counts):
    """Files named as point007.fits."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    for kind, count in counts.items():
        for number in range(count):
            pixels, path = drawn(kind, rng), folder / f"{kind}{number:03}{suffix}"
            if suffix == ".png":
                Image.fromarray(np.uint8(255 * (pixels / pixels.max()).clip(0))).save(path)
            else:
                fits.writeto(path, 1e-4 * pixels)
    return folder


def kinds(names):
    return [str(name).rpartition("/")[2].partition(".")[0].rstrip("0123456789") for name in names]
