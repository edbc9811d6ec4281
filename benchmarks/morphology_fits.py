"""A classifier's accuracy and speed on FITS cut-outs that are turned, resampled or unclipped."""

import argparse
import sys
import tempfile
from pathlib import Path

import morphology_data as data
import numpy as np
from astropy.io import fits
from scipy import ndimage

import radiosift
from radiosift.evaluate.classes import ClassScores, class_indices

_PIXEL_ARCSEC, _BEAM_ARCSEC = 1.8, 5.4


def write(path, image, angle_deg=0.0, mirror=False, pixel_arcsec=_PIXEL_ARCSEC, order=1):
    """The same field on another grid."""
    angle, step = np.radians(angle_deg), pixel_arcsec / _PIXEL_ARCSEC
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix, side = turn * [1, -1 if mirror else 1] * step, round(len(image) / step)
    offset = (len(image) - 1) / 2 - matrix @ np.full(2, (side - 1) / 2)
    pixels = ndimage.affine_transform(image, matrix, offset, (side, side), np.float32, order)
    to_sky = matrix[::-1, ::-1] * [[-1], [1]] * _PIXEL_ARCSEC / 3600
    header = {"BUNIT": "Jy/beam", "BMAJ": _BEAM_ARCSEC / 3600, "BMIN": _BEAM_ARCSEC / 3600}
    for axis, kind in ((1, "RA---SIN"), (2, "DEC--SIN")):
        header |= {f"CTYPE{axis}": kind, f"CRVAL{axis}": 30.0, f"CRPIX{axis}": (side + 1) / 2}
        header |= {f"CD{axis}_{other}": to_sky[axis - 1, other - 1] for other in (1, 2)}
    fits.writeto(path, pixels, fits.Header(header), overwrite=True)


def unclipped_twins(galaxies, rows):
    """For the rows that another set also has, its unclipped pixels."""
    twins = {}
    for other in map(data.load, (data.FRDEEP, data.MIRABEST)):
        index, distance = data.nearest(galaxies, other)
        twins |= {
            row: other["flux"][index[row]] for row in rows if distance[row] < data.TWIN_ARCSEC
        }
    return twins


def trial(name, images, labels, model, change=dict):
    with tempfile.TemporaryDirectory() as folder:
        for number, image in enumerate(images):
            write(Path(folder, f"{number:05}.fits"), np.nan_to_num(image), **change())
        result = radiosift.classify(folder, model=model, threads=1)
    classes, table = result.classifier.classes, result.table
    chances = np.column_stack([table[f"p_{each}"].filled(1 / len(classes)) for each in classes])
    scores = ClassScores.measure(classes, class_indices(np.array(labels), classes), chances)
    figures = scores.accuracy, scores.calibration_error, np.mean(table["unfamiliar"])
    print(f"| {name} | {len(table)} |", *(f"{each:.1%} |" for each in figures), flush=True)


def accuracy(galaxies, rows, model):
    rng, labels = np.random.default_rng(0), galaxies["class_names"][galaxies["labels"]]

    def turned():
        return {"angle_deg": rng.uniform(0, 360), "mirror": rng.random() < 0.5}

    def everything():
        return turned() | {"pixel_arcsec": rng.uniform(1, 2.5)}

    print("| Cut-outs | Sources | Accuracy | Calibration error | Unfamiliar |\n" + "|---" * 5 + "|")
    for name, change in {
        "As published": dict,
        "Mirrored": lambda: {"mirror": True},
        "Rotated at random": lambda: {"angle_deg": rng.uniform(0, 360)},
        'Pixels of 1.0", cubic': lambda: {"pixel_arcsec": 1.0, "order": 3},
        'Pixels of 2.5"': lambda: {"pixel_arcsec": 2.5},
        'Rotated, mirrored, and pixels of 1 to 2.5"': everything,
    }.items():
        trial(name, galaxies["images"][rows], labels[rows], model, change)
    twins, compact = unclipped_twins(galaxies, rows), data.compact_sources(100, seed=1)
    both, both_labels = [*twins.values(), *compact], [*labels[list(twins)], *["compact"] * 100]
    trial(
        "Those in other sets, as published",
        galaxies["images"][list(twins)],
        labels[list(twins)],
        model,
    )
    trial("The same, unclipped", twins.values(), labels[list(twins)], model)
    trial("Simulated compact, unclipped", compact, ["compact"] * 100, model)
    trial(
        "Both unclipped sets, rotated, mirrored and resampled", both, both_labels, model, everything
    )


def speed(count, model):
    from speed import measure

    images = data.load(data.MIRABEST)["flux"]
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            write(Path(folder, f"{number}.fits"), images[number % len(images)], order=0)
        command = [sys.executable, "-m", "radiosift", "classify", folder, "-o", f"{folder}/c.ecsv"]
        command += ["--overwrite", "--threads", "2", *(["--model", model] if model else [])]
        wall, cpu, memory = measure(command, 2)
    print(f"{count / wall:.0f} a second: {wall:.1f} s, {cpu:.1f} CPU s, {memory:.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--fold", type=int, default=-1, help="-1 is the test set")
    parser.add_argument("--speed", type=int, metavar="FILES", help="time the command instead")
    options = parser.parse_args()
    if options.speed:
        speed(options.speed, options.model)
    else:
        galaxies = data.load(data.GALAXIES)
        accuracy(galaxies, np.flatnonzero(galaxies["cv_fold"] == options.fold), options.model)
