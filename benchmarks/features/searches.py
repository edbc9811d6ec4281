"""The options of `find` that take paths of their own, and `classify`."""

import numpy as np
from astropy.io import fits

import radiosift
from features import Case

SEED = 7501
CUTOUTS = 300


def write_mocks(work, scale):
    cube = radiosift.mock("survey", size=224, channels=160 * scale, galaxies=30 * scale, seed=SEED)
    image = radiosift.mock("continuum", size=round(900 * scale**0.5), seed=SEED)
    for name, mock in (("cube", cube), ("image", image)):
        mock.write(work / f"{name}.fits", overwrite=True)
        mock.truth.write(work / f"{name}_places.ecsv", overwrite=True)
        header = fits.getheader(work / f"{name}.fits")
        y, x = np.indices((header["NAXIS2"], header["NAXIS1"])) / header["NAXIS1"] - 0.5
        gain = np.exp(-2 * (x**2 + y**2), dtype=np.float32)
        fits.writeto(work / f"{name}_gain.fits", gain[None], header, overwrite=True)
    radiosift.find(work / "image.fits").write(work / "image_sources", products="catalogue")


def write_cutouts(folder, count):
    from morphology_simulated import CLASSES, galaxy

    rng = np.random.default_rng(SEED)
    for number in range(count):
        kind = CLASSES[number % len(CLASSES)]
        (folder / kind).mkdir(parents=True, exist_ok=True)
        fits.writeto(folder / kind / f"{number}.fits", galaxy(kind, rng), overwrite=True)


def cases(work, scale):
    if not (work / "image_sources").exists():
        write_cutouts(work / "cutouts", CUTOUTS * scale)
        write_mocks(work, scale)
    sizes = {"cube": f"224² x {160 * scale}", "image": f"{round(900 * scale**0.5)}²"}
    for name, size in sizes.items():
        command = f"find {name}.fits -o out --products catalogue"
        yield Case(f"find, {name}", size, command, f"radiosift.find('{name}.fits')")
        for option in (
            "--negative",
            f"--at {name}_places.ecsv",
            f"--primary-beam {name}_gain.fits",
            *(["--method threshold"] if name == "image" else []),
        ):
            yield Case(f"find {option.split()[0]}, {name}", size, f"{command} {option}")
    size = f"{CUTOUTS * scale} cut-outs"
    yield Case("classify", size, "classify cutouts -o out/c.ecsv", "radiosift.classify('cutouts')")
    yield Case(
        "classify --report, results",
        sizes["image"],
        "classify image_sources -o out/c.ecsv --report",
    )
