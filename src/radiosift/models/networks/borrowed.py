"""Trunks from timm: any of its networks, and three of its designs cut down for small views."""

from importlib import import_module
from types import ModuleType

from torch import nn

from radiosift.errors import InputError, missing_extra
from radiosift.models.networks.fovea import CHANNELS
from radiosift.models.networks.layers import convolution

_INCEPTION_WIDTH = 320


def vgg(norm: bool) -> nn.Module:
    widths = [16, "M", 32, "M", 48, 48, "M", 64, 64, "M", 64, 64]
    layer = nn.BatchNorm2d if norm else None
    whole = _timm(".models.vgg").VGG(widths, 0, CHANNELS, mlp_ratio=1 / 64, norm_layer=layer)
    return nn.Sequential(whole.features, nn.Flatten())


def densenet(norm: bool) -> nn.Module:
    _insist_on(norm)
    whole = _timm(".models.densenet").DenseNet(16, (4, 6), 0, CHANNELS, bn_size=2)
    return nn.Sequential(whole.features, nn.Flatten())


def inception_resnet(norm: bool) -> nn.Module:
    _insist_on(norm)
    block = _timm(".models.inception_resnet_v2").Block35
    return nn.Sequential(
        convolution(CHANNELS, 24, norm, size=4, stride=2),
        convolution(24, 48, norm, size=4, stride=2),
        nn.MaxPool2d(2),
        convolution(48, _INCEPTION_WIDTH, norm, size=1, padding=0),
        block(scale=0.17),
        block(scale=0.17),
        convolution(_INCEPTION_WIDTH, 64, norm, size=1, padding=0),
        nn.Flatten(),
    )


def named(name: str, pretrained: bool) -> nn.Module:
    """The view is doubled first, since these networks shrink their input 32 times."""
    timm = _timm()
    if not timm.is_model(name):
        raise InputError(f"timm has no network {name!r}. Try timm:resnet18.")
    try:
        network = timm.create_model(name, pretrained=pretrained, num_classes=0, in_chans=CHANNELS)
    except Exception as error:  # The hub's client has many kinds.
        cause = str(error).partition("\n")[0]
        raise InputError(f"timm cannot load {name} ({cause}). Try --start scratch.") from None
    return nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), network)


def _timm(module: str = "") -> ModuleType:
    try:
        return import_module(f"timm{module}")
    except ImportError:
        raise missing_extra("That network", "timm", "timm") from None


def _insist_on(norm: bool) -> None:
    if not norm:
        raise InputError("That network always has batch normalisation. Drop --no-batch-norm.")
