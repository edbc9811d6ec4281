"""The SKA Science Data Challenge 2 score of radiosift and of tuned SoFiA, on our own mock.

The official scorer, `ska-sdc`, needs pandas<3. Install it in another environment and name that
Python in RADIOSIFT_SDC_PYTHON; without it, only our implementation of its rules is reported.
"""

import argparse
import itertools
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import official
import sofia
from astropy.table import Table
from mocks import Case, data_folder, stored
from scipy import ndimage

import radiosift
from radiosift.core.sampling import FWHM_PER_SIGMA
from radiosift.core.spectral_axis import C_KMS
from radiosift.evaluate import sdc2
from radiosift.evaluate.sdc2_format import to_challenge
from radiosift.io.tables.reading import column
from radiosift.simulate import PRESETS, Mock, Population
from radiosift.simulate.population import read_catalogue

GALAXIES, CHANNELS = 3000, 2048
BRIGHT_SHARE, BRIGHT_SNR = 0.15, 6.0
TARGET = 1.3

# The deepest of `sofia.SWEEP` on SKA-like cubes.
SETTINGS = (
    sofia.Setting(4.2, (0, 0.7, 1.4), "0,5,11,21,41"),
    sofia.Setting(4.2, (0, 1), "3,7,15,31,63"),
)
LEAST_RELIABILITIES = (0.05, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
LEAST_SNRS = np.arange(2, 4.1, 0.25)
# SoFiA's mask clips a faint galaxy, often to less than the beam, leaving nothing to deconvolve.
LEAST_FWHM_BEAMS = 0.2
CORRECTED = ("line_flux_integral", "hi_size", "w20", "i")

# The scorer's own reader, `from_txt`, refuses a file with no rows.
_OFFICIAL = """
import json, sys, pandas
from ska_sdc import Sdc2Scorer
tables = [pandas.read_csv(file, sep=" ", dtype=float) for file in sys.argv[1:]]
for rows, truth in zip(tables[::2], tables[1::2]):
    score = Sdc2Scorer(rows, truth).run(detail=True)
    accuracy = (score.column_acc_pc / 100).to_dict() if score.n_match else {}
    print(json.dumps({"value": score.value, "matches": score.n_match, "accuracy": accuracy}))
"""


def official_scores(pairs: list[tuple[Table, Table]]) -> list[dict] | None:
    """The official scorer's verdict on each (catalogue, truth), or None if it is not installed."""
    return official.scores(_OFFICIAL, [map(to_challenge, pair) for pair in pairs])


def cases(work: Path) -> tuple[Case, Case]:
    """The cube that is scored, and a quarter of another with the same noise, for calibration."""
    rows = read_catalogue(data_folder() / "catalogues" / "sdc2_development_truth.txt")
    draft = Mock(
        shape=(CHANNELS, 512, 512),
        telescope=replace(PRESETS["ska"][0], frequency_hz=1.05e9),
        population=Population(count=GALAXIES, catalogue=rows, catalogue_fluxes=True),
        seed=1,
    )
    rms = draft.telescope.rms_jy * np.quantile(draft.truth["snr"], 1 - BRIGHT_SHARE) / BRIGHT_SNR
    scored = replace(draft, telescope=replace(draft.telescope, rms_jy=rms))
    calibration = replace(
        scored,
        shape=(CHANNELS // 4, 512, 512),
        population=replace(draft.population, count=GALAXIES // 4),
        seed=2,
    )
    return (
        stored(scored, "ska", work / "sdc2_1.fits"),
        stored(calibration, "ska", work / "sdc2_calibration_2.fits"),
    )


def sofia_rows(case: Case, setting: sofia.Setting) -> Table:
    """SoFiA's catalogue in the challenge's columns, with its `rel` and `snr`, uncorrected."""
    found, meta = sofia.catalogue(case, setting), case.truth.meta
    # It can fail to measure the noise around a tiny row, whose signal-to-noise is then absurd.
    rms = column(found, "rms")
    found = found[(column(found, "w20") > 0) & (rms > 0.01 * np.median(rms))]
    # Its ellipse axes are two standard deviations.
    major, minor = (
        np.sqrt(
            np.maximum(
                (column(found, axis) * FWHM_PER_SIGMA / 2) ** 2 - meta["beam_pix"] ** 2,
                (LEAST_FWHM_BEAMS * meta["beam_pix"]) ** 2,
            )
        )
        for axis in ("ell_maj", "ell_min")
    )
    # Its kinematic angle points to later channels, which approach here, and is -1 if unknown.
    kinematic = column(found, "kin_pa")
    ours = {name: column(found, name) for name in ("id", "ra", "dec")} | {
        "frequency": column(found, "freq"),
        "flux_hz": column(found, "f_sum"),
        "w20": column(found, "w20") / column(found, "freq") * C_KMS,
        "major": major * meta["pixel_arcsec"],
        "inclination": np.degrees(np.arccos(minor / major)),
        "pa_kin": np.where(kinematic >= 0, kinematic + 180, column(found, "ell_pa")) % 360,
    }
    rows = to_challenge(Table(ours))
    rows["rel"], rows["snr"] = column(found, "rel"), column(found, "snr")
    return rows


@dataclass(frozen=True)
class Tuning:
    """The least reliability and signal-to-noise, and a correction of each biased parameter."""

    cut: tuple[float, float]
    coefficients: dict[str, np.ndarray]

    @classmethod
    def fit(cls, rows: Table, truth: Table, cut: tuple[float, float]) -> "Tuning":
        kept = _kept(rows, cut)
        result = sdc2.score(kept, truth)
        matched = kept[np.isin(kept["id"], result.found["id"])]
        matched.sort("id")
        partners = result.partners[np.argsort(result.found["id"])]
        return cls(
            cut,
            {
                name: _median_fit(_predictors(matched, name), _scaled(partners, name))
                for name in CORRECTED
            },
        )

    def apply(self, rows: Table) -> Table:
        kept = _kept(rows, self.cut)
        corrected = kept.copy()
        for name, coefficients in self.coefficients.items():
            value = _predictors(kept, name) @ coefficients
            corrected[name] = np.clip(value, 0, 90) if name == "i" else np.exp(value)
        return corrected


def _kept(rows: Table, cut: tuple[float, float]) -> Table:
    return rows[(rows["rel"] >= cut[0]) & (rows["snr"] >= cut[1])]


def _scaled(rows: Table, name: str) -> np.ndarray:
    return np.asarray(rows[name] if name == "i" else np.log(rows[name]))


def _predictors(rows: Table, name: str) -> np.ndarray:
    """A free slope on the measurement lets a noisy one shrink towards the population's value."""
    snr = np.asarray(rows["snr"])
    return np.column_stack([np.ones(len(rows)), _scaled(rows, name), 1 / snr, np.log(snr)])


def _median_fit(predictors: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least absolute deviations, by reweighting, so that chance matches do not pull the fit."""
    weight = np.ones(len(values))
    for _ in range(30):
        coefficients = np.linalg.lstsq(predictors * weight[:, None], values * weight)[0]
        weight = np.maximum(np.abs(predictors @ coefficients - values), 1e-3) ** -0.5
    return coefficients


def tune(rows: Table, truth: Table, neighbours: int = 3) -> tuple[float, Tuning]:
    """The best score after correction, averaged over a square of neighbouring cuts, and how.

    On a small cube the single best cut is luck, and may admit many false rows on another.
    """
    cuts = itertools.product(LEAST_RELIABILITIES, LEAST_SNRS)
    tunings = [Tuning.fit(rows, truth, cut) for cut in cuts]
    values = np.array([sdc2.score(each.apply(rows), truth).value for each in tunings])
    values = ndimage.uniform_filter(values.reshape(-1, len(LEAST_SNRS)), neighbours, mode="nearest")
    return values.max(), tunings[values.argmax()]


def show_offsets(result: sdc2.ChallengeScore) -> None:
    found, true = result.found, result.partners
    offsets = {name: found[name] / true[name] for name in CORRECTED if name != "i"}
    offsets |= {"i": found["i"] - true["i"], "pa": (found["pa"] - true["pa"] + 180) % 360 - 180}
    print("  Measured against true (ratios, or degrees for angles): 16th, 50th, 84th percentiles")
    for name, values in offsets.items():
        low, middle, high = np.percentile(np.asarray(values), [16, 50, 84])
        print(f"  {name:<20}{low:>8.2f}{middle:>8.2f}{high:>8.2f}")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("work", type=Path, help="folder for cubes and the peers' results")
    options.add_argument("--threads", type=int, help="for radiosift; all cores by default")
    arguments = options.parse_args()
    if not sofia.available():
        sys.exit("SoFiA 2 must be on PATH as `sofia`.")
    case, calibration = cases(arguments.work)
    print(
        f"This is our mock, not the challenge cube: {len(case.truth)} galaxies from its "
        f"development catalogue, {np.mean(case.truth['snr'] > BRIGHT_SNR):.0%} of them above ideal "
        f"signal-to-noise {BRIGHT_SNR:g}, in 512 x 512 x {CHANNELS} voxels."
    )

    trials = {each: tune(sofia_rows(calibration, each), calibration.truth) for each in SETTINGS}
    print(f"\nSoFiA {sofia.version()}, tuned on a separate mock a quarter the size:")
    for setting, (value, tuning) in trials.items():
        print(f"  {setting}, rel >= {tuning.cut[0]}, snr >= {tuning.cut[1]}: {value:.2f}")
    setting = max(trials, key=lambda each: trials[each][0])
    rows = sofia_rows(case, setting)
    entries = {
        "radiosift, defaults": radiosift.find(case.path, threads=arguments.threads).catalogue,
        "SoFiA, tuned": trials[setting][1].apply(rows),
        # This bounds what a larger calibration mock could give SoFiA.
        "SoFiA, tuned on the scored cube itself": tune(rows, case.truth, neighbours=1)[1].apply(
            rows
        ),
    }

    verdicts = official_scores([(entry, case.truth) for entry in entries.values()])
    values = []
    for number, (name, entry) in enumerate(entries.items()):
        print(f"\n{name}")
        result = sdc2.score(entry, case.truth)
        print(result)
        show_offsets(result)
        values.append(verdicts[number]["value"] if verdicts else result.value)
        if verdicts:
            print(f"  Official scorer: {values[-1]:.6f}; ours: {result.value:.6f}")
    scorer = "the official scorer" if verdicts else "our scorer (RADIOSIFT_SDC_PYTHON is not set)"
    print(
        f"\nOn our mock, by {scorer}, radiosift scores {values[0] / values[1]:.2f} times tuned "
        f"SoFiA (target {TARGET}), and {values[0] / values[2]:.2f} times SoFiA tuned on the truth."
    )


if __name__ == "__main__":
    main()
