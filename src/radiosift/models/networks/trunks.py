"""Networks that turn a view (n, CHANNELS, 32, 32) into a vector. Any one fits any classifier."""

from collections.abc import Callable

from torch import nn

from radiosift.errors import InputError
from radiosift.models.networks import borrowed
from radiosift.models.networks.attention_gates import AttentionGates
from radiosift.models.networks.capsules import Capsules
from radiosift.models.networks.dihedral import dihedral
from radiosift.models.networks.fovea import CHANNELS
from radiosift.models.networks.layers import Residual, convolution, dense
from radiosift.models.networks.polar import polar

TIMM = "timm:"


def _residual(norm: bool) -> nn.Module:
    """Even kernels keep the middle of the view in the middle as they halve it."""
    return nn.Sequential(
        convolution(CHANNELS, 24, norm, size=4, stride=2),
        Residual(convolution(24, 24, norm)),
        convolution(24, 48, norm, size=4, stride=2),
        Residual(convolution(48, 48, norm)),
        nn.MaxPool2d(2),
        convolution(48, 96, norm),
        nn.Flatten(),
    )


def _plain(widths: tuple[int, ...], repeats: int, norm: bool) -> nn.Module:
    """Convolutions with pooling between them, and a dense layer."""
    layers: list[nn.Module] = []
    for before, width in zip((CHANNELS, *widths), widths, strict=False):
        layers += [convolution(width if n else before, width, norm) for n in range(repeats)]
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers, nn.Flatten(), dense(widths[-1] * 4, 96, norm))


def _alexnet(norm: bool) -> nn.Module:
    """Large first kernels, overlapping pools and two dense layers. timm has none."""
    return nn.Sequential(
        convolution(CHANNELS, 24, norm, size=7, padding=3),
        nn.MaxPool2d(3, 2, 1),
        convolution(24, 32, norm, size=5, padding=2),
        nn.MaxPool2d(3, 2, 1),
        convolution(32, 48, norm),
        convolution(48, 48, norm),
        convolution(48, 32, norm),
        nn.MaxPool2d(3, 2, 1),
        nn.Flatten(),
        dense(32 * 16, 128, norm),
        dense(128, 128, norm),
    )


TRUNKS: dict[str, Callable[[bool], nn.Module]] = {
    "residual": _residual,
    "polar": polar,
    "conv4": lambda norm: _plain((16, 32, 48, 64), 1, norm),
    "conv8": lambda norm: _plain((16, 32, 48, 64), 2, norm),
    "alexnet": _alexnet,
    "vgg": borrowed.vgg,
    "densenet": borrowed.densenet,
    "inception-resnet": borrowed.inception_resnet,
    "capsule": Capsules,
    "attention": AttentionGates,
    "equivariant": dihedral,
}


def make_trunk(name: str, norm: bool, pretrained: bool = False) -> nn.Module:
    """`norm` is batch normalisation. Only ``timm:NAME`` can be pretrained, by a download."""
    if name.startswith(TIMM):
        return borrowed.named(name.removeprefix(TIMM), pretrained)
    if name not in TRUNKS:
        raise InputError(
            f"There is no network {name!r}. Choose {', '.join(TRUNKS)}, forest, svm or timm:NAME."
        )
    return TRUNKS[name](norm)
