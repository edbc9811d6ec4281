"""The options of `train classifier`."""

import shlex
from dataclasses import dataclass, fields
from pathlib import Path

from radiosift.errors import InputError
from radiosift.models.card import locate
from radiosift.morphology.classifier import DEFAULT_CLASSIFIER, FEATURE_MODELS

USUAL_AUGMENTATION = ("flips", "rotations", "shifts", "zoom", "brightness", "contrast", "balance")
SCRATCH, IMAGENET, AUTOENCODER = "scratch", "imagenet", "autoencoder"
SUPERVISED, FIXMATCH, SIAMESE = "supervised", "fixmatch", "siamese"
MOST_MEMBERS = 10


@dataclass(frozen=True, kw_only=True)
class ClassRecipe:
    """Everything that decides a classifier's weights, named as the command's options are."""

    inputs: tuple[Path, ...] = ()
    labels: Path | None = None
    where: tuple[str, ...] = ()
    band: tuple[Path, ...] = ()
    number: tuple[str, ...] = ()
    network: str | None = None
    start: str = SCRATCH
    method: str = SUPERVISED
    augment: str = ",".join(USUAL_AUGMENTATION)
    dropout: float = 0.2
    batch_norm: bool = True
    members: int = 1
    steps: int = 1000
    seed: int = 0
    credit: tuple[str, ...] = ()

    @property
    def starting_model(self) -> Path | None:
        named = self.start in (SCRATCH, IMAGENET, AUTOENCODER)
        return None if named else locate(self.start, DEFAULT_CLASSIFIER)

    @property
    def augmentation(self) -> set[str]:
        return {word.strip() for word in self.augment.split(",")} - {"none", ""}

    def command(self, name: str) -> str:
        """With the last part of each path only, since a card is published."""
        words = ["radiosift", "train", "classifier", name, *(path.name for path in self.inputs)]
        for option in fields(self)[1:]:
            value = getattr(self, option.name)
            if value is False:
                words.append("--no-batch-norm")
            elif value != option.default and option.name != "credit":
                for each in value if isinstance(value, tuple) else [value]:
                    is_path = isinstance(each, Path) or option.name == "start"
                    words += [f"--{option.name}", Path(each).name if is_path else str(each)]
        return shlex.join(words)

    def check(self) -> None:
        if unknown := self.augmentation - {*USUAL_AUGMENTATION, "gan"}:
            raise InputError(
                f"There is no augmentation {min(unknown)!r}. "
                f"Choose from {', '.join(USUAL_AUGMENTATION)}, gan and none."
            )
        if self.method not in (SUPERVISED, FIXMATCH, SIAMESE):
            raise InputError(f"--method must be {SUPERVISED}, {FIXMATCH} or {SIAMESE}.")
        if not (self.steps >= 1 and 1 <= self.members <= MOST_MEMBERS and 0 <= self.dropout < 1):
            raise InputError(
                f"Training needs --steps of at least 1, --members from 1 to {MOST_MEMBERS}, "
                "and --dropout from 0 to under 1."
            )
        if self.seed < 0:
            raise InputError("--seed cannot be negative.")
        plain = (self.start, self.method, self.members) == (SCRATCH, SUPERVISED, 1)
        if self.network in FEATURE_MODELS and (not plain or "gan" in self.augmentation):
            raise InputError("--start, --method, --members and a GAN are for networks. Drop them.")
        if "gan" in self.augmentation and self.method != SUPERVISED:
            raise InputError(f"A GAN's samples are of no use to --method {self.method}. Drop one.")
        if self.start == IMAGENET and not (self.network or "timm:").startswith("timm:"):
            raise InputError("Only timm has ImageNet weights. Try --network timm:resnet18.")
