"""The options of `train`. The command line lists them, so nothing heavy is imported here."""

import os
import shlex
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Literal

SCRATCH = "scratch"
USUAL_AUGMENTATION = ("flips", "rotations", "shifts", "zoom", "brightness", "contrast", "balance")

_PATHS = ("inputs", "labels", "band", "templates", "population", "noise_from")


@dataclass(frozen=True, kw_only=True)
class _Options:
    JOB: ClassVar[str]

    def __post_init__(self) -> None:
        """From Python, a path may be text, and one value may stand for a list."""
        for option in fields(self):
            value, kind = getattr(self, option.name), Path if option.name in _PATHS else str
            is_one = isinstance(value, str | os.PathLike)
            if isinstance(option.default, tuple):
                value = tuple(map(kind, [value] if is_one else value or ()))
            elif is_one:
                value = kind(value)
            object.__setattr__(self, option.name, value)

    def command(self, name: str) -> str:
        """For a card. That is published, so it has only the last part of each path."""
        inputs: list[str] = []
        words: list[str] = []
        for option in fields(self):
            value, flag = getattr(self, option.name), option.name.replace("_", "-")
            if value == option.default or option.name == "credit":
                continue
            values: Any = value if isinstance(value, tuple) else [value]
            is_path = option.name in (*_PATHS, "start")
            for text in (Path(each).absolute().name if is_path else str(each) for each in values):
                if option.name == "inputs":
                    inputs.append(text)
                else:
                    words += [f"--no-{flag}"] if value is False else [f"--{flag}", text]
        return shlex.join(["radiosift", "train", self.JOB, name, *inputs, *words])


@dataclass(frozen=True, kw_only=True)
class FinderOptions(_Options):
    """The options of `train_finder`.

    Parameters
    ----------
    labels
        A table of positions or verdicts, once or once for each input; embedded labels by default.
    mode
        A finder for cubes or for images; by default the kind of the inputs, or else `line`.
    architecture
        `gfinder` is gfinder's patch classifier, as a baseline.
    start
        `scratch`, `default` or a model's folder. Labelled inputs fine-tune the default.
    discard
        The wavelet level of a gfinder baseline.
    cubes
        How many mocks to learn from: 900 cubes (8 MB each) or 1200 images; 30 or 100 to fine-tune.
    steps
        The most batches: 14000, or 600 to fine-tune and 1500 for gfinder.
    batch
        Examples in each step of a line finder: 512. More cost little on a GPU.
    templates
        A folder of real galaxies to mix into the mocks, as for `simulate`.
    population
        Real sources for some mocks: for cubes an SKA Challenge 2 catalogue, and for images a folder
        with mirabest.npz, radiogalaxydataset.npz and frdeep_v2.npz.
    noise_from
        A real cube whose empty parts give the noise of some mock cubes. Give it once for each.
    credit
        A line for the model's card on whose data these are, and their terms.
    """

    JOB: ClassVar[str] = "finder"

    labels: tuple[Path, ...] = ()
    mode: Literal["line", "continuum"] | None = None
    architecture: Literal["radiosift", "gfinder"] = "radiosift"
    start: str | None = None
    discard: int | None = None
    cubes: int | None = None
    steps: int | None = None
    batch: int = 512
    templates: Path | None = None
    population: Path | None = None
    noise_from: tuple[Path, ...] = ()
    credit: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ClassifierOptions(_Options):
    """The options of `train_classifier`.

    Parameters
    ----------
    labels
        A table of `class` and `file` or `id`, or the verdicts of `radiosift review`.
    where
        A condition on a column, such as `redshift<0.2`. A marked test set is still left out.
    band
        The same sources, in the same order, in another survey. Each gets a branch of its own.
    number
        A column to learn from too, such as redshift.
    network
        residual (the default), polar, conv4, conv8, alexnet, vgg, densenet, inception-resnet,
        capsule, attention, equivariant or timm:NAME, or a list for the members to take in turn; or
        forest or svm, on features.
    start
        `scratch`, `default`, a model's folder, `autoencoder`, or `imagenet`, which downloads.
    method
        `fixmatch` also learns from the inputs that have no class; `siamese` compares pairs.
    augment
        Any of the default's words and `gan`, or `none`.
    dropout
        The share of the last layer's inputs to drop.
    batch_norm
        Batch normalisation.
    members
        How many networks vote.
    steps
        Batches of 48 for each member.
    seed
        For the weights, the batches and the held-out sources.
    credit
        A line for the model's card on whose data these are, and their terms.
    """

    JOB: ClassVar[str] = "classifier"

    labels: Path | None = None
    where: tuple[str, ...] = ()
    band: tuple[Path, ...] = ()
    number: tuple[str, ...] = ()
    network: str | None = None
    start: str = SCRATCH
    method: Literal["supervised", "fixmatch", "siamese"] = "supervised"
    augment: str = ",".join(USUAL_AUGMENTATION)
    dropout: float = 0.2
    batch_norm: bool = True
    members: int = 1
    steps: int = 1000
    seed: int = 0
    credit: tuple[str, ...] = ()
