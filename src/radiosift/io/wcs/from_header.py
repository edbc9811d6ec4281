"""The one path from pixels and a FITS header to a Cube, whatever format held them."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from radiosift.core.cube import Cube, Store, WaveletStore, pixel_wcs
from radiosift.core.spectral_axis import WIDEST_LINE_CHANNEL_KMS, SpectralAxis
from radiosift.errors import InputError, MissingExtraError
from radiosift.io.formats.stores import Fetch, FlaggedStore, SampleFormat, SectionStore
from radiosift.io.notes import Caution
from radiosift.io.wcs.axes import Axes, find_axes
from radiosift.io.wcs.beams import WIDEST_BEAM_PIX, beams_of_plane, numbered_beams, read_beams
from radiosift.io.wcs.brightness import read_unit
from radiosift.io.wcs.sky_axes import sky_wcs
from radiosift.io.wcs.spectral_axis import read_spectral_axis

VISIBILITIES = "holds visibilities, not an image. Make one with `radiosift image`."

MakeCube = Callable[..., Cube]
"""Has the arguments of `cube_from_sections`. Each format hands its pixels and header to one."""


@contextmanager
def reading(label: object, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong with a header into one line that starts with `label`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AstropyWarning)
            yield
    except MissingExtraError:
        raise
    except InputError as error:
        raise InputError(f"{label} {' '.join(str(error).split())}") from None
    except Exception as error:  # On a damaged file, other people's parsers raise anything.
        if isinstance(error, OSError) and error.filename:
            raise InputError(
                f"{label} cannot be opened: {error.strerror}. Check the path {error.filename}."
            ) from None
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"{label} has a truncated or damaged {kind} header ({cause}). Copy or export it again."
        ) from None


def set_shape(header: fits.Header, shape: tuple[int, ...]) -> None:
    header["NAXIS"] = len(shape)
    header.update({f"NAXIS{axis}": int(length) for axis, length in enumerate(shape[::-1], 1)})


def cube_from_sections(
    fetch: Fetch,
    header: fits.Header,
    *,
    name: str,
    samples: SampleFormat | None = None,
    beam_table: fits.BinTableHDU | None = None,
    notes: list[str] | None = None,
    chunks: tuple[int, ...] | None = None,
    stokes: int = 1,
) -> Cube:
    """`chunks` is the shape of the blocks in which the array is stored, if any."""
    notes = list(notes or [])
    axes = find_axes(header, notes, stokes)
    store = SectionStore(fetch, axes, samples or SampleFormat(), name)
    cube = describe_cube(store, header, axes, beam_table, name, notes)
    return replace(cube, channels_together=axes.channels_together(chunks), stokes=stokes)


def describe_cube(
    store: Store,
    header: fits.Header,
    axes: Axes,
    beam_table: fits.BinTableHDU | None,
    name: str,
    notes: list[str],
) -> Cube:
    channels = axes.shape[0]
    if beam_table is not None:
        beam_table = beams_of_plane(beam_table, max(axes.planes.values(), default=0))
    else:
        beam_table = numbered_beams(header, channels, notes)
    sky = sky_wcs(header, axes, notes) if axes.on_sky else pixel_wcs()
    pixel_deg = float(np.abs(sky.pixel_scale_matrix).max())
    beam, areas, flagged = read_beams(header, beam_table, channels, pixel_deg, notes)
    # `compress` stores flagged channels as blank already.
    if flagged.any() and not isinstance(store, WaveletStore):
        store = FlaggedStore(store, flagged)
    if not axes.on_sky:
        notes.append("sky: the axes have no types, so coordinates are unknown")
    spectral = read_spectral_axis(header, axes.spectral, channels, notes)
    follows = _pixels_follow_wavelength(header, axes, spectral, notes)
    if not axes.on_sky:
        beam = areas = None
    elif beam and beam.minor_deg > WIDEST_BEAM_PIX * pixel_deg:
        notes.append(Caution(f"beam: ignored {beam}, which is absurdly wide; give --beam"))
        beam = areas = None
    return Cube(
        store=store,
        sky=sky,
        spectral=spectral,
        unit=read_unit(header, notes),
        beam=beam,
        channel_beam_area_deg2=areas,
        pixels_follow_wavelength=follows,
        name=name,
        repairs=tuple(notes),
        header=header,
        beam_table=beam_table,
    )


def _pixels_follow_wavelength(
    header: fits.Header, axes: Axes, spectral: SpectralAxis, notes: list[str]
) -> bool:
    """MIRIAD by default shrinks the pixels as the frequency rises, which no WCS describes."""
    channels, *sides = axes.shape
    if str(header.get("CELLSCAL")).strip().upper() != "1/F" or not spectral.known or channels < 2:
        return False
    drift = np.ptp(spectral.wavelength_ratio_at(np.arange(channels))) * math.hypot(*sides) / 2
    if drift > 0.1:
        moved = f"CELLSCAL: pixels scale as 1/F, so the corners drift by {drift:.1f} pixels"
        if np.median(spectral.width_kms) > WIDEST_LINE_CHANNEL_KMS and drift > 1:
            raise InputError(
                f"has channels that cannot be averaged ({moved}). "
                "Regrid it with MIRIAD's `regrid options=noscale`."
            )
        notes.append(f"{moved}; each source's position is that of its own channel")
    return True
