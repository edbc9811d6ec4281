"""Depth, reliability and measurement errors of radiosift's defaults, beside tuned peers.

`--kinds alma gaussians` gives the blind searches for distant galaxies.
"""

import filter_bank
import findclump
import mocks
import numpy as np
import sofia
from astropy.table import vstack

import radiosift
from radiosift.evaluate.matching import depth, match
from radiosift.evaluate.scoring import score

SHOWN = ("x", "z", "flux", "w20", "w50", "major", "inclination", "pa_kin")


def pooled(cases, results):
    """The score of several cubes as one, by setting them side by side."""
    catalogues, truths = [], []
    for number, (case, result) in enumerate(zip(cases, results, strict=True)):
        for table, group in ((result.catalogue, catalogues), (case.truth, truths)):
            group.append(table.copy())
            group[-1]["x"] += 10_000 * number
    return score(*(vstack(group, metadata_conflicts="silent") for group in (catalogues, truths)))


def compare(cases, seeds, model, peers):
    results = [radiosift.find(case.path, model=model) for case in cases]
    ours = [
        depth(match(result.considered["xyz"], case.truth) >= 0)
        for case, result in zip(cases, results, strict=True)
    ]
    both = pooled(cases, results)
    print(f"\n{cases[0].kind}: {len(both.matched)} rows, {both.reliability:.1%} true")
    print(f"  depth, radiosift    {ours} mean {np.mean(ours):.0f}")
    theirs = []
    if peers and cases[0].kind not in mocks.ALMA_KINDS:
        bank = filter_bank.best_depths(cases)
        print(f"  depth, filter bank  {bank} mean {np.mean(bank):.0f}")
    if peers and sofia.available():
        choice = sofia.tune(cases)
        theirs = [sofia.depth_of(case, *choice) for case in cases]
        print(f"  depth, SoFiA {sofia.version()}  {theirs} mean {np.mean(theirs):.0f}; {choice}")
        print(f"  radiosift / SoFiA   {sum(ours) / sum(theirs):.3f}")
        if cases[0].kind == "artefacts":
            told = sofia.depths_told_the_continuum(cases, seeds)
            print(f"  depth, SoFiA told where the continuum is  {told} mean {np.mean(told):.0f}")
    if peers and findclump.available() and cases[0].kind in mocks.ALMA_KINDS:
        setting = findclump.tune(cases)
        clumps = [findclump.depth_of(case, setting) for case in cases]
        print(f"  depth, FindClump    {clumps} mean {np.mean(clumps):.0f}; {setting}")
        print(f"  radiosift / FindClump {sum(ours) / sum(clumps):.3f}")
    for name, label, rows, bias, error, covered in both.errors.iterrows():
        if name in SHOWN and label != "0 to 6":
            print(
                f"  {name:<12}snr {label:<9} n {rows:<4} "
                f"bias {bias:+7.3f} error {error:6.3f} covered {covered:.0%}"
            )
    return sum(ours), sum(theirs)


def main():
    parser = mocks.parser(__doc__)
    parser.add_argument("--model", help="a model folder, in place of the default")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    if options.peers and not sofia.available():
        print("Skipping SoFiA: there is no `sofia` on PATH.")
    if options.peers and set(options.kinds) & set(mocks.ALMA_KINDS) and not findclump.available():
        print(f"Skipping FindClump: it needs {findclump.PYTHON}, and `sex` on PATH.")
    totals = {
        kind: compare(
            [mocks.case(options.work, kind, seed) for seed in options.seeds],
            options.seeds,
            options.model,
            options.peers,
        )
        for kind in options.kinds
    }
    ours, theirs = np.sum([totals.get(kind, (0, 0)) for kind in mocks.CLEAN_KINDS], axis=0)
    if theirs:
        print(f"\nClean kinds together, radiosift / SoFiA: {ours / theirs:.3f}")
    for kind in options.kinds:
        empty = mocks.stored(
            mocks.mock_of(kind, 9, galaxies=0), kind, options.work / f"{kind}_empty.fits"
        )
        rows = len(radiosift.find(empty.path, model=options.model).catalogue)
        print(f"Rows in {kind} with no galaxies: {rows}")


if __name__ == "__main__":
    main()
