"""Reading each format, `info`, `compress`, `extract` and `image`."""

import gzip
import shutil
import struct

import h5py
import numpy as np
from astropy.io import fits
from astropy.table import Table
from casacore.images import image as casa_image

import radiosift
from features import Case
from radiosift.simulate import preset

SEED = 7301
ANTENNAS, CHANNELS = 24, 16
# As a search reads: columns through the band.
READ = """
cube = radiosift.open_cube({!r})
for z in range(0, cube.shape[0], 128):
    for y in range(0, cube.shape[1], 128):
        cube.read((slice(z, z + 128), slice(y, y + 128), slice(None)))
"""


def write_fits(source, path, form):
    with fits.open(source) as hdus:
        form(hdus[0].data, hdus[0].header).writeto(path)


def as_integers(data, header):
    hdu = fits.PrimaryHDU(data.astype("f4"), header)
    hdu.scale("int16", "minmax")
    return hdu


def write_gzip(source, path):
    with source.open("rb") as plain, gzip.open(path, "wb", compresslevel=1) as packed:
        shutil.copyfileobj(plain, packed)


def write_idia(source, path):
    data, header = fits.getdata(source, header=True)
    with h5py.File(path, "w") as file:
        file.create_dataset("0/DATA", data=data, dtype="f4")
        file["0"].attrs.update(header)


def write_miriad(source, path):
    """With a mask, which is the slow part to read."""
    data, header = fits.getdata(source, header=True)
    items = {"naxis": 3, "bunit": header["BUNIT"]}
    for axis, factor in enumerate((np.radians(1), np.radians(1), 1e-9), 1):
        items |= {f"{key}{axis}": header[f"{key}{axis}"] * factor for key in ("crval", "cdelt")}
        items |= {f"{key}{axis}": header[f"{key}{axis}"] for key in ("naxis", "ctype", "crpix")}
    path.mkdir()
    with (path / "header").open("wb") as file:
        for name, value in items.items():
            if isinstance(value, str):
                item = struct.pack(">i", 1) + value.encode()
            elif "naxis" in name:
                item = struct.pack(">ii", 2, value)
            else:
                item = struct.pack(">iid", 5, 0, value)
            file.write(struct.pack("15sB", name.encode(), len(item)) + item)
            file.write(bytes(-len(item) % 16))
    (path / "image").write_bytes(struct.pack(">i", 4) + data.tobytes())
    np.r_[2, np.full(-(-data.size // 31), 2**31 - 1)].astype(">i4").tofile(path / "mask")


def write_image(side, path):
    header = preset("askap").telescope.header((1, side, side))
    noise = np.random.default_rng(SEED).standard_normal((1, side, side), np.float32)
    fits.writeto(path, noise + np.roll(noise, 1, 1) + np.roll(noise, 1, 2), header)


def write_uvfits(times, path):
    """Noise from a turning array, with a flag for one antenna at each time."""
    rng = np.random.default_rng(SEED)
    first, second = np.triu_indices(ANTENNAS, 1)
    places = rng.normal(size=(ANTENNAS, 2)) @ [1, 1j] * 1e-6
    days = np.linspace(0.01, 0.3, times)
    uv = np.outer(np.exp(2j * np.pi * days), places[first] - places[second]).ravel()
    data = rng.standard_normal((len(uv), 1, 1, CHANNELS, 2, 3), np.float32)
    data[..., 2] = 1
    parameters = {"UU": uv.real, "VV": 0.8 * uv.imag, "WW": 0.6 * uv.imag}
    parameters["BASELINE"] = np.tile(256.0 * (first + 1) + second + 1, times)
    parameters["DATE"] = np.full(len(uv), 2460000.5)
    parameters["TIME"] = days.repeat(len(first))
    groups = fits.GroupData(
        data, bitpix=-32, parnames=list(parameters), pardata=list(parameters.values())
    )
    hdu = fits.GroupsHDU(groups)
    axes = [("COMPLEX", 1, 1), ("STOKES", -1, -1), ("FREQ", 1.4e9, 1e5), ("RA", 30, 1)]
    for number, axis in enumerate([*axes, ("DEC", -40, 1)], 2):
        for stem, value in zip(("CTYPE", "CRVAL", "CDELT"), axis, strict=True):
            hdu.header[f"{stem}{number}"] = value
    hdu.header["DATE-OBS"] = "2023-02-25"
    flags = Table({"TIME RANGE": days[:, None] + [-1e-5, 1e-5]})
    flags["ANTS"] = np.c_[rng.integers(ANTENNAS, size=times) + 1, np.zeros(times, int)]
    for name, shape in (("SOURCE", ()), ("SUBARRAY", ()), ("FREQ ID", ()), ("IFS", (2,))):
        flags[name] = np.zeros((times, *shape), int)
    flags["CHANS"], flags["PFLAGS"] = np.zeros((times, 2), int), np.ones((times, 4), int)
    fits.HDUList([hdu, fits.BinTableHDU(flags, name="AIPS FG")]).writeto(path)


def cases(work, scale):
    shape, side, times = (64 * scale, 256, 256), round(2048 * scale**0.5), 200 * scale
    cube = work / "cube.fits"
    writers = {
        "cube.fits": preset("askap", shape, seed=SEED).write,
        "integers.fits": lambda path: write_fits(cube, path, as_integers),
        "cube.fits.fz": lambda path: write_fits(cube, path, fits.CompImageHDU),
        "cube.fits.gz": lambda path: write_gzip(cube, path),
        "cube.hdf5": lambda path: write_idia(cube, path),
        "cube.image": lambda path: casa_image(str(cube)).saveas(str(path)),
        "cube.miriad": lambda path: write_miriad(cube, path),
        "cube.jph": lambda path: radiosift.compress(cube, path),
        "cube.jpx": lambda path: radiosift.compress(cube, path),
        "image.fits": lambda path: write_image(side, path),
        "image.jph": lambda path: radiosift.compress(work / "image.fits", path),
        "target.uvfits": lambda path: write_uvfits(times, path),
    }
    for name, write in writers.items():
        if not (work / name).exists():
            write(work / name)
    voxels, pixels = f"{shape[0]} x 256 x 256", f"{side} x {side}"
    visibilities = f"{times * CHANNELS * ANTENNAS * (ANTENNAS - 1) // 2:,} visibilities"
    formats = {
        "FITS": "cube.fits",
        "16-bit FITS": "integers.fits",
        "Rice-compressed FITS": "cube.fits.fz",
        "gzipped FITS": "cube.fits.gz",
        "HDF5": "cube.hdf5",
        "CASA": "cube.image",
        "MIRIAD": "cube.miriad",
        ".jph": "cube.jph",
        ".jpx": "cube.jpx",
    }
    copies = {
        "compress to .jph": (voxels, "cube.fits", "out/cube.jph"),
        "compress to .jpx": (voxels, "cube.fits", "out/cube.jpx"),
        "compress an image": (pixels, "image.fits", "out/image.jph"),
        "extract from .jph": (voxels, "cube.jph", "out/cube.fits"),
        "extract from .jpx": (voxels, "cube.jpx", "out/cube.fits"),
        "extract an image": (pixels, "image.jph", "out/image.fits"),
    }
    found = [
        Case("info, open_cube", voxels, "info cube.fits", "radiosift.open_cube('cube.fits')"),
        Case("info, with checksums", voxels, "info cube.jpx"),
    ]
    for kind, name in formats.items():
        found.append(Case(f"Cube.read of {kind}", voxels, python=READ.format(name)))
    for name, (size, source, out) in copies.items():
        job = name.split()[0]
        python = f"radiosift.{job}({source!r}, {out!r})"
        found.append(Case(name, size, f"{job} {source} {out}", python))
    for mode in ("continuum", "line"):
        command = f"image target.uvfits out/dirty.fits --mode {mode}"
        python = f"radiosift.image('target.uvfits', 'out/dirty.fits', mode={mode!r})"
        found.append(Case(f"image, {mode}", visibilities, command, python))
    return found
