"""The libraries that do the coding, one block at a time."""

import io
from dataclasses import dataclass

import imagecodecs
import numpy as np

from radiosift.jpeg2000.codestream import Codestream
from radiosift.jpeg2000.samples import Block, to_samples

LEVELS = 5
SMALLEST_SIDE = 2**LEVELS
"""OpenJPEG will not give a narrower block all the levels."""

ERROR_SAMPLES = 2.6
"""The rms coding error, roughly. Rounding to whole samples adds only 1% to it."""

_HIGH_THROUGHPUT_STEP = 7.5 / 2**16
_FIRST_LAYER_SIGMA = 0.9


@dataclass(frozen=True)
class Encoder:
    """The codecs always make the same error in samples, so the scale sets the quality."""

    high_throughput: bool
    layers: int
    sigma_per_sample: float
    cell_side: int

    def codestream(self, block: Block) -> bytes:
        """One block as a whole codestream. For Part 1 it declares unsigned samples."""
        if self.high_throughput:
            # OpenJPH's default is LEVELS. Versions of imagecodecs disagree on `resolutions`.
            return bytes(
                imagecodecs.htj2k_encode(block.samples, _HIGH_THROUGHPUT_STEP, reversible=False)
            )
        from PIL import Image

        first = max(_FIRST_LAYER_SIGMA / self.sigma_per_sample, 1.5 * ERROR_SAMPLES)
        errors = np.geomspace(ERROR_SAMPLES, first, self.layers)[::-1]
        # OpenJPEG averages the error over all pixels, and blank ones have none.
        errors *= np.sqrt(max(block.present / block.samples.size, 1e-3))
        # The encoder takes 2^15 off again, so the packets are those of the signed samples.
        unsigned = block.samples.view(np.uint16) ^ np.uint16(0x8000)
        stream = io.BytesIO()
        Image.fromarray(unsigned).save(
            stream,
            "JPEG2000",
            no_jp2=True,
            irreversible=True,
            num_resolutions=LEVELS + 1,
            progression="RLCP",
            quality_mode="dB",
            quality_layers=(20 * np.log10(2**16 / errors)).tolist(),
            plt=True,
        )
        return stream.getvalue()

    def encode_all(self, planes: list[np.ndarray]) -> list["Encoded"]:
        return [self.encode(plane) for plane in planes]

    def encode(self, plane: np.ndarray) -> "Encoded":
        block = to_samples(plane, self.sigma_per_sample, self.cell_side)
        packets, lengths = Codestream(self.codestream(block)).packets(0, range(1))
        return Encoded(
            packets, lengths.tolist(), block.zero, block.scale, block.extras, block.coarsest
        )


@dataclass(frozen=True)
class Encoded:
    """A block, ready to be spliced into a file."""

    packets: bytes
    lengths: list[int]
    zero: float
    scale: float
    extras: bytes
    coarsest: float


def decode(codestream: bytes, *, checked_high_throughput: bool = False) -> np.ndarray:
    """Samples, shape (component, y, x) or (y, x). Raises RuntimeError if the decoder objects.

    OpenJPH is the faster for HTJ2K, but it accepts a damaged stream in silence. It gets only
    what has passed a checksum.
    """
    if checked_high_throughput:
        return imagecodecs.htj2k_decode(codestream)
    return imagecodecs.jpeg2k_decode(codestream, planar=True)
