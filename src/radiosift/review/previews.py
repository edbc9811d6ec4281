"""What the page shows of a source: pictures as data URLs, and facts as text."""

from typing import Any

import numpy as np

from radiosift.core.quality import Quality
from radiosift.core.spectral_axis import C_KMS
from radiosift.errors import InputError
from radiosift.io.data_urls import data_url
from radiosift.io.tables.reading import column, column_unit
from radiosift.ranking.collection import Collection
from radiosift.ranking.cubelets import Cubelets
from radiosift.ranking.framing import around_box
from radiosift.ranking.painting import painted, portrait, stretched

_SIDE, _CLOSE_ZOOM, _WIDE_ZOOM = 512, 1.3, 5.0
_FACTS = {
    "probability": ("Probability", ".3f"),
    "snr": ("Signal-to-noise", ".1f"),
    "ra": ("RA", ".5f"),
    "dec": ("Dec", ".5f"),
    "l": ("l", ".5f"),
    "b": ("b", ".5f"),
    "velocity": ("Velocity", ".0f"),
    "w20": ("W20", ".0f"),
    "flux": ("Flux", ".3g"),
    "major": ("Major axis", ".3g"),
}


def preview(collection: Collection, row: int) -> dict[str, Any]:
    """A cube's source has `moment`, `channels` and `spectrum`; an image's has `pictures`."""
    shown: dict[str, Any] = {"facts": _facts(collection, row)}
    try:
        if collection.cubelets is not None:
            return shown | _of_cubelet(collection.cubelets, row)
        cutout = collection.cutouts.read(row)
    except InputError as error:
        return shown | {"problem": str(error)}
    if cutout.box is None:
        shown["facts"].append(["Pixels", "{1} x {0}".format(*cutout.pixels.shape)])
    zooms = {"Cut-out": _CLOSE_ZOOM}
    if 1.5 * len(around_box(cutout, _CLOSE_ZOOM).pixels) < len(cutout.pixels):
        zooms["Surroundings"] = _WIDE_ZOOM
    pictures = [[name, data_url(portrait(cutout, _SIDE, zoom))] for name, zoom in zooms.items()]
    return shown | {"pictures": pictures}


def _of_cubelet(cubelets: Cubelets, row: int) -> dict[str, Any]:
    """The channels are one tall picture, with the last at the top, and share one stretch."""
    cubelet = cubelets.read(row)
    axis, side = cubelets.cube.spectral, cubelet.data.shape[1]
    if axis.redshift is not None:
        label, places = "Optical velocity (km/s)", C_KMS * axis.redshift_at(cubelet.channels)
    elif axis.frequency_hz is not None:
        label, places = "Frequency (MHz)", axis.frequency_at(cubelet.channels) / 1e6
    else:
        label, places = "Channel", cubelet.channels
    jy = (
        cubelets.cube.jy_per_pixel[np.rint(cubelet.channels).astype(int)]
        * cubelets.flux_scales[row]
    )
    known = np.isfinite(jy).any()
    values = cubelet.spectrum * (1e3 * jy if known else 1)
    moment, tall = cubelet.moment_0, cubelet.data.reshape(-1, side)
    return {
        "moment": data_url(painted(stretched(moment, moment, moment[cubelet.box[1:]]))),
        "channels": data_url(painted(stretched(tall, tall, cubelet.data[cubelet.box]))),
        "side": side,
        "box": [[part.start, part.stop] for part in cubelet.box],
        "spectrum": {
            "label": label,
            "unit": "mJy" if known else "Sum of pixels",
            "places": places.tolist(),
            "channels": cubelet.channels.tolist(),
            "values": np.nan_to_num(values).tolist(),
        },
    }


def _facts(collection: Collection, row: int) -> list[list[str]]:
    if collection.cutouts.catalogue is None:
        return []
    own, facts = collection.cutouts.catalogue[row : row + 1], []
    for name, (label, style) in _FACTS.items():
        if name in own.colnames and np.isfinite(value := column(own, name)[0]):
            facts.append([label, f"{value:{style}} {column_unit(own, name) or ''}".strip()])
    flags = int(np.nan_to_num(column(own, "flags")[0])) if "flags" in own.colnames else 0
    if raised := [str(flag.name).lower().replace("_", " ") for flag in Quality if flags & flag]:
        facts.append(["Flags", ", ".join(raised)])
    return facts
