"""The options of `train classifier`."""

from dataclasses import dataclass
from pathlib import Path

from radiosift.errors import InputError
from radiosift.models.card import locate
from radiosift.morphology.classifier import DEFAULT_CLASSIFIER, FEATURE_MODELS
from radiosift.training.options import SCRATCH, USUAL_AUGMENTATION, ClassifierOptions

IMAGENET, AUTOENCODER = "imagenet", "autoencoder"
SUPERVISED, FIXMATCH, SIAMESE = "supervised", "fixmatch", "siamese"
MOST_MEMBERS = 10


@dataclass(frozen=True, kw_only=True)
class ClassRecipe(ClassifierOptions):
    """Everything that decides a classifier's weights."""

    inputs: tuple[Path, ...] = ()

    @property
    def starting_model(self) -> Path | None:
        named = self.start in (SCRATCH, IMAGENET, AUTOENCODER)
        return None if named else locate(self.start, DEFAULT_CLASSIFIER)

    @property
    def augmentation(self) -> set[str]:
        return {word.strip() for word in self.augment.split(",")} - {"none", ""}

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
