"""Mocks, scores, completeness, training, validation and studies."""

import numpy as np
from astropy.table import vstack

import radiosift
from features import Case

SEED = 9041


def cases(work, scale):
    def side(small):
        return round(small * scale**0.5)

    if not (work / "classes.npz").exists():
        write_inputs(work, scale, side)
    cube, image = f"{side(128)}² x 128", f"{side(512)}²"
    sources, steps = 100 * scale, 20 * scale
    return [
        Case("demo", "256³", "demo -o out/demo"),
        simulating("cube", "survey", side(192), f"{side(192)}² x 256"),
        simulating("image", "continuum", side(2048), f"{side(2048)}²"),
        simulating("crowded image", "deep", side(1024), f"{side(1024)}²"),
        scoring("cube", "galaxies.ecsv", f"{5000 * scale:,} rows"),
        scoring("image", "deep.ecsv", f"{side(1024)}², crowded"),
        scoring("SKA Challenge 1", "deep.ecsv", f"{side(1024)}², crowded", "sdc1"),
        scoring("SKA Challenge 2", "galaxies.ecsv", f"{5000 * scale:,} rows", "sdc2"),
        *(
            Case(
                f"completeness, {name}",
                f"{sources} in {size}",
                f"completeness {name}.fits --galaxies {sources} -o out",
                f"radiosift.completeness('{name}.fits', galaxies={sources})",
            )
            for name, size in (("cube", cube), ("image", image))
        ),
        *(
            Case(
                f"validate, {name}",
                size,
                f"validate default {name}.fits --labels {name}.ecsv",
                f"radiosift.validate('default', '{name}.fits', labels='{name}.ecsv')",
            )
            for name, size in (("cube", cube), ("image", image))
        ),
        Case("validate, classifier", f"{sources} cut-outs", "validate classifier classes.npz"),
        Case("study", cube, "study cube.fits --labels cube.ecsv -o out"),
        *(
            Case(
                f"train finder, {name}",
                f"{steps} steps, {size}",
                f"train finder out/m {name}.fits --labels {name}.ecsv --cubes 2 --steps {steps}",
            )
            for name, size in (("cube", cube), ("image", image))
        ),
        Case(
            "train classifier",
            f"{steps // 2} steps, {sources} cut-outs",
            f"train classifier out/m classes.npz --steps {steps // 2}",
        ),
    ]


def simulating(name, kind, side, size):
    return Case(
        f"simulate, {name}",
        size,
        f"simulate out/mock.fits --kind {kind} --size {side} --seed {SEED}",
        f"radiosift.mock('{kind}', size={side}, seed={SEED}).write('out/mock.fits')",
    )


def scoring(name, table, size, challenge=None):
    """A truth table is its own catalogue."""
    return Case(
        f"score, {name}",
        size,
        f"score {table} {table}" + f" --challenge {challenge}" * bool(challenge),
        f"radiosift.score('{table}', '{table}', challenge={challenge!r})",
    )


def write_inputs(work, scale, side):
    cube = radiosift.mock(size=side(128), channels=128, galaxies=30 * scale, seed=SEED)
    image = radiosift.mock("continuum", size=side(512), seed=SEED)
    for name, mock, axes in (("cube", cube, "xyz"), ("image", image, "xy")):
        mock.write(work / f"{name}.fits", overwrite=True)
        mock.truth[tuple(axes)].write(work / f"{name}.ecsv", overwrite=True)
    deep = radiosift.mock("deep", size=side(1024), seed=SEED).truth
    deep.write(work / "deep.ecsv", overwrite=True)

    # One field's galaxies, repeated along the sky.
    rng, field = np.random.default_rng(SEED), radiosift.mock(galaxies=250, seed=SEED).truth
    galaxies = vstack([field] * (20 * scale), metadata_conflicts="silent")
    shift = np.arange(len(galaxies)) // len(field)
    galaxies["id"] = np.arange(len(galaxies)) + 1
    galaxies["x"] += 256 * shift
    galaxies["ra"] += 0.25 * shift * galaxies["ra"].unit
    galaxies.write(work / "galaxies.ecsv", overwrite=True)

    y, x = np.ogrid[-32:32, -32:32]
    arms = rng.uniform(5, 15, (100 * scale, 1, 1)) * (np.arange(100 * scale) % 2)[:, None, None]
    images = sum(np.exp(-((x - sign * arms) ** 2 + y**2) / 6) for sign in (1, -1))
    np.savez(
        work / "classes.npz",
        images=np.float32(images + rng.normal(0, 0.02, images.shape)),
        labels=np.where(arms.ravel() > 0, "FRII", "compact"),
    )
