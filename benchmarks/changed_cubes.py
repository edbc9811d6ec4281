"""Whether real cubes keep their obvious rows and fluxes when they are changed."""

import argparse

import mocks
import numpy as np

import radiosift
from radiosift.core.outcomes import OBVIOUS_SNR
from radiosift.core.windows import covering, whole, widened
from radiosift.simulate.random_skies import changes

FLUX_SHARE = 0.15


def sums(result):
    """The summed voxels of each obvious row, brightest first."""
    obvious = (each for each in result.sources if each.snr >= OBVIOUS_SNR)
    return sorted((each.line.integrated_flux.value for each in obvious), reverse=True)


def changed_copies(result):
    cube, grid, rng = result.cube, result.noise.grid, np.random.default_rng(0)
    beam_pix = np.linalg.det(grid.beam) ** 0.25 * grid.step.mean()
    boxes = [each.window for each in result.sources if each.snr >= OBVIOUS_SNR]
    yield "mirrored", changes.mirrored(cube)
    yield "padded", changes.padded(cube)
    if boxes:
        yield (
            "cropped",
            changes.cropped(cube, widened(covering(boxes), (2, 2, 2), whole(cube.shape))),
        )
    yield "averaged", changes.averaged(cube, 3 if cube.shape[0] > 40 else 2)
    yield "smoothed", changes.smoothed(cube, beam_pix * np.sqrt(3))
    rms = np.nan_to_num(result.noise.rms(whole(cube.shape)))
    yield "dimmed", changes.dimmed(cube, 1.5, rms * changes.noise(cube.shape, beam_pix, rng))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="how the files' names begin")
    folder, held, tried = mocks.data_folder() / "line", 0, 0
    paths = (path for name in parser.parse_args().names for path in sorted(folder.glob(f"{name}*")))
    for path in (path for path in paths if "_mask" not in path.name):
        plain = radiosift.find(path, threads=1)
        before, notes = sums(plain), []
        for name, copy in changed_copies(plain):
            result = radiosift.find(copy.cube, threads=1)
            after = np.divide(sums(result), copy.gain)
            same = len(after) == len(before) and np.allclose(after, before, FLUX_SHARE, 0)
            held, tried = held + same, tried + 1
            if not same:
                notes.append(f"{name} {np.round(after / (before or [1])[0], 2)[:5]}")
            if (faint := len(result.sources) - len(after)) > 1:
                notes.append(f"{name} has {faint} faint rows")
        flipped = radiosift.find(changes.flipped(plain.cube).cube, threads=1).catalogue
        held, tried = held + (not len(flipped)), tried + 1
        if len(flipped):
            notes.append(f"flipped has rows at S/N {np.round(flipped['snr'].tolist())[:5]}")
        shares = np.round(np.divide(before, (before or [1])[0]), 2)
        print(
            f"{path.name}: {len(plain.sources)} rows, obvious {shares}.",
            *notes,
            sep="  ",
            flush=True,
        )
    print(f"{held} of {tried} changes hold.")


if __name__ == "__main__":
    main()
