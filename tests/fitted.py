"""Images of Gaussians placed by hand, with the tables that a perfect search would hand over."""

from dataclasses import dataclass, replace

import numpy as np
from arrays import ArrayStore
from astropy.io import fits

import radiosift
from radiosift.continuum.measure.sources import measure_sources
from radiosift.continuum.noise.maps import ImageNoise
from radiosift.continuum.records import COMPONENT, SOURCE
from radiosift.continuum.search import ImageSearch
from radiosift.core.gaussians import add_gaussians, peak_of, shape_axes, shape_matrices
from radiosift.core.outcomes import Outcome, considered
from radiosift.models.continuum_layout import Kind
from radiosift.products.columns import explain_masking

RMS = 1e-4
PIXEL_ARCSEC = 1.5
BEAM_PIX = 4.0


def gaussians(x, y, snr, major=0.0, minor=None, angle=0.0, source=None, beam_pix=BEAM_PIX):
    """`snr` is the peak over the noise, and the axes are without the beam."""
    rows = np.zeros(len(x), COMPONENT)
    rows["x"], rows["y"], rows["major"], rows["angle"] = x, y, major, angle
    rows["minor"] = major if minor is None else minor
    beam = beam_pix**2 * np.eye(2)
    rows["snr"], rows["peak"], rows["rms"] = np.abs(snr), np.multiply(snr, RMS), RMS
    rows["integrated_flux"] = rows["peak"] / peak_of(1, shape_matrices(rows) + beam, beam)
    for name in ("x", "y", "major", "minor", "angle"):
        rows[f"{name}_err"] = 0.1
    rows["integrated_flux_err"], rows["probability"] = RMS, 0.99
    rows["fitted_flux"], rows["patch"] = rows["integrated_flux"], -1
    rows["kind"] = rows["major"] > 2 * beam_pix
    rows["source"] = np.arange(len(x)) if source is None else source
    return rows


def joined(components):
    """The sources that some components make."""
    parts = components[components["source"] >= 0]
    owners, count = parts["source"], parts["source"].max(initial=-1) + 1
    rows = np.zeros(count, SOURCE)
    for name in set(SOURCE.names) & set(COMPONENT.names):
        rows[name][owners] = parts[name]
    rows["components"], rows["association"] = np.bincount(owners), 1
    rows["fitted_flux"] = np.bincount(owners, parts["fitted_flux"])
    several = rows["components"] > 1
    total = np.bincount(owners, parts["integrated_flux"])
    share = (
        np.where(several[owners], parts["integrated_flux"], 0) / np.where(several, total, 1)[owners]
    )
    for axis in "xy":
        rows[axis][several] = np.bincount(owners, share * parts[axis])[several]
    offsets = np.column_stack([parts[axis] - rows[axis][owners] for axis in "xy"])
    spread = shape_matrices(parts) + 8 * np.log(2) * offsets[:, :, None] * offsets[:, None]
    moments = np.zeros((count, 2, 2))
    np.add.at(moments, owners, share[:, None, None] * spread)
    for name, values in zip(("major", "minor", "angle"), shape_axes(moments), strict=True):
        rows[name][several] = values[several]
    rows["integrated_flux"], rows["extent"], rows["kind"][several] = (
        total,
        rows["major"],
        Kind.EXTENDED,
    )
    return rows


def correlated_noise(shape, beam_pix, seed):
    """Of unit rms, and correlated like the beam."""
    white = np.random.default_rng(seed).standard_normal(shape, np.float32)
    radius2 = np.fft.fftfreq(shape[0])[:, None] ** 2 + np.fft.rfftfreq(shape[1]) ** 2
    gain = np.exp(-(np.pi**2) * beam_pix**2 * radius2 / (8 * np.log(2))).astype(np.float32)
    noise = np.fft.irfft2(np.fft.rfft2(white) * gain, shape)
    return noise / noise.std()


def drawn(components, shape, beam_pix=BEAM_PIX):
    image, beam = np.zeros(shape, np.float32), beam_pix**2 * np.eye(2)
    rows = components[np.isfinite(components["integrated_flux"] + components["major"])]
    ellipses, xy = shape_matrices(rows) + beam, np.column_stack([rows["x"], rows["y"]])
    add_gaussians(image, xy, peak_of(rows["integrated_flux"], ellipses, beam), ellipses, RMS / 1e4)
    return image


def header(shape, beam_pix=BEAM_PIX, without=(), **cards):
    step = PIXEL_ARCSEC / 3600
    made = {"CTYPE1": "RA---SIN", "CRVAL1": 150.0, "CRPIX1": shape[1] / 2, "CDELT1": -step}
    made |= {"CTYPE2": "DEC--SIN", "CRVAL2": -30.0, "CRPIX2": shape[0] / 2, "CDELT2": step}
    made |= {"BMAJ": beam_pix * step, "BMIN": beam_pix * step, "BPA": 0.0, "BUNIT": "Jy/beam"}
    made |= {"RESTFRQ": 1.4e9} | cards
    return fits.Header({key: value for key, value in made.items() if key not in without})


@dataclass(frozen=True)
class Field:
    components: np.ndarray
    shape: tuple[int, int] = (200, 260)
    beam_pix: float = BEAM_PIX
    noise: float = 1.0
    background: float = 0.0
    seed: int = 0

    def pixels(self):
        noise = self.noise * RMS * correlated_noise(self.shape, self.beam_pix, self.seed)
        return drawn(self.components, self.shape, self.beam_pix) + noise + self.background

    def cube(self, pixels=None, **cards):
        pixels = self.pixels() if pixels is None else pixels
        hdu = fits.PrimaryHDU(pixels, header(self.shape, self.beam_pix, **cards))
        return radiosift.open_cube(hdu)

    def maps(self, cube):
        level = np.ones([size // 16 + 2 for size in self.shape], np.float32)
        image = cube
        if cube.shape[0] > 1:
            mean = ArrayStore(np.nanmean(cube.read(), axis=0, keepdims=True))
            spectral = cube.spectral.cut(slice(cube.shape[0] // 2, cube.shape[0] // 2 + 1))
            image = replace(cube, store=mean, spectral=spectral, channel_beam_area_deg2=None)
        return ImageNoise(
            cube=image,
            channels=cube,
            step=np.array([16.0, 16.0]),
            rms_map=RMS * level,
            background_map=self.background * level,
            beam=self.beam_pix**2 * np.eye(2),
        )

    def result(self, cube=None):
        cube, sources = cube or self.cube(), joined(self.components)
        xyz = np.column_stack([sources["x"], sources["y"], np.zeros(len(sources))])
        candidates = considered(xyz, sources["snr"], sources["probability"], Outcome.LISTED)
        run = {
            "mode": "continuum",
            "versions": {"radiosift": radiosift.__version__},
            "model": {"name": "truth"},
            "input": {"path": None, "beam": None if cube.beam is None else str(cube.beam)},
            "repairs": list(cube.repairs),
            "notes": [],
            "expected_false": 0.01 * len(sources),
            "seconds": {},
        }
        noise = self.maps(cube)
        run["notes"] = explain_masking(noise.cube)
        found = measure_sources(sources, self.components, noise)
        search = ImageSearch(
            sources=found, considered=candidates, noise=noise, model=None, details={}, notes=[]
        )
        return radiosift.Result.of_image(search, run)
