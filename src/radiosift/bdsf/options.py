"""PyBDSF's options: those that are honoured, those that are not needed, and those refused."""

import logging
import os
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import numpy as np

from radiosift.errors import InputError

logger = logging.getLogger("radiosift.bdsf")

# These tune how PyBDSF measures noise, fits, groups and reports.
_TUNING = """
    *_opts rms_box rms_box_bright adaptive_rms_box adaptive_thresh rms_map mean_map kappa_clip
    bmpersrc_th spline_rank fdr_ratio minpix_isl maxpix_isl split_isl splitisl_* peak_fit
    peak_maxsize ini_gausfit ini_method fittedimage_clip check_outsideuniv do_mc_errors do_cache
    group_* atrous_* use_scipy_fft flag_* flagchan_rms flagchan_snr specind_* beam_sp_derive
    collapse_wt aperture_posn src_radius_pix psf_* pi_* shapelet_* output_all opdir_overwrite
    outdir solnname plot_* print_timing verbose_fitting quiet debug
""".split()  # noqa: SIM905
# PyBDSF takes these here too, but they count only when they are given to the call that writes.
_OF_WRITING = """
    outfile clobber format srcroot incl_chan incl_empty force_output catalog_type correct_proj
    bbs_patches bbs_patches_mask img_format img_type mask_dilation pad_image broadcast
""".split()  # noqa: SIM905
_REFUSED = {
    "polarisation_do": "Search each polarisation with `radiosift find --stokes`",
    "rm_do": "Use PyBDSF for it",
    "psf_vary_do": "Give a map of the beam to `radiosift find --beam`",
    "shapelet_do": "Use `radiosift find --products shapelets`",
    "src_ra_dec": "Use `radiosift find --at`",
    "aperture": "Use `radiosift find --mask`",
    "fix_to_beam": "Use `radiosift find --at`",
    "interactive": "Use `radiosift review`",
    "flagchan_list": "Give the channels to keep as collapse_av",
    "collapse_file": "Give that image as detection_image",
    "savefits_*": "Call export_image",
}
_CHOICES = {"thresh": ("hard", "fdr"), "collapse_mode": ("average", "single"), "stop_at": ("isl",)}
# The shapes of numbers, where -1 is any length, and an example.
_NUMBERS: dict[str, tuple[tuple[int, ...], str]] = {
    "thresh_pix": ((), "5.0"),
    "thresh_isl": ((), "3.0"),
    "fdr_alpha": ((), "0.05"),
    "frequency": ((), "144e6"),
    "rms_value": ((), "1e-4"),
    "blank_limit": ((), "1e-9"),
    "ncores": ((), "4"),
    "collapse_ch0": ((), "0"),
    "beam": ((3,), "(0.002, 0.001, 45)"),
    "trim_box": ((4,), "(0, 500, 0, 500)"),
    "collapse_av": ((-1,), "[0, 1, 5]"),
    "frequency_sp": ((-1,), "[120e6, 160e6]"),
    "beam_spectrum": ((-1, 3), "[(0.002, 0.001, 45), (0.0015, 0.0008, 45)]"),
}
_MAY_BE_ZERO = ("blank_limit", "collapse_ch0", "collapse_av", "thresh_isl", "thresh_pix")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that have a meaning here, under PyBDSF's names. None is not given."""

    filename: str
    detection_image: str | None = None
    indir: str | None = None
    thresh: str | None = None
    thresh_pix: float | None = None
    thresh_isl: float | None = None
    fdr_alpha: float = 0.05
    atrous_do: bool = False
    spectralindex_do: bool = False
    stop_at: str | None = None
    beam: list[float] | None = None
    beam_spectrum: list[list[float]] | None = None
    frequency: float | None = None
    frequency_sp: list[float] | None = None
    collapse_mode: str = "average"
    collapse_ch0: float = 0
    collapse_av: list[float] | None = None
    trim_box: list[float] | None = None
    blank_limit: float | None = None
    rms_value: float | None = None
    rmsmean_map_filename: list[str] | None = None
    rmsmean_map_filename_det: list[str] | None = None
    ncores: float | None = None

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """Check every option, and log those that will have no effect."""
        honoured, needless, values = {field.name for field in fields(cls)}, [], {}
        for name, value in given.items():
            if name in honoured:
                if not _is_unset(value):
                    values[name] = _checked(name, value)
            elif cure := next((_REFUSED[each] for each in _REFUSED if fnmatchcase(name, each)), ""):
                if not _is_unset(value):
                    raise InputError(f"radiosift.bdsf cannot do {name}. {cure}.")
            elif any(fnmatchcase(name, each) for each in _TUNING + _OF_WRITING):
                needless.append(name)
            else:
                raise InputError(f"PyBDSF has no option {name!r}. Check its spelling, in full.")
        if "filename" not in values:
            raise InputError("process_image needs an image. Give its path, or `filename`.")
        # PyBDSF measures the noise itself unless it is told to use no map.
        if "rms_value" in values and given.get("rms_map", False) not in (False, None):
            del values["rms_value"]
            needless.append("rms_value")
        if needless:
            logger.warning("radiosift has no need of %s, and ignores them.", ", ".join(needless))
        return cls(**values)

    @property
    def path(self) -> Path:
        return Path(self.indir, Path(self.filename).name) if self.indir else Path(self.filename)

    def beside_image(self, name: str) -> Path:
        """Find another input in the current folder, or else in the image's, as PyBDSF may."""
        return Path(name) if Path(name).exists() else self.path.parent / name

    def files(self) -> list[Path]:
        """List the inputs, which no output may replace."""
        maps = [*(self.rmsmean_map_filename or ()), *(self.rmsmean_map_filename_det or ())]
        return [self.path, *map(self.beside_image, filter(None, [self.detection_image, *maps]))]


def _is_unset(value: object) -> bool:
    if isinstance(value, str):
        return value in ("", "None")
    return value is None or value is False or (isinstance(value, list | tuple) and not value)


def _checked(name: str, value: Any) -> Any:
    if name in _CHOICES and value not in _CHOICES[name]:
        raise InputError(
            f"radiosift.bdsf cannot do {name}={value!r}. Choose from {_CHOICES[name]}."
        )
    if name in _NUMBERS:
        return _numbers(name, value)
    if name in ("filename", "detection_image", "indir"):
        return _path(name, value)
    if name.startswith("rmsmean"):
        if not isinstance(value, list | tuple) or len(value) != 2:
            raise InputError(
                f"{name} is {value!r}. Give two files: the mean map, then the rms map."
            )
        return [_path(name, each) for each in value]
    return value


def _path(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} is {value!r}. Give a path.")
    return os.fsdecode(value)


def _numbers(name: str, value: object) -> Any:
    shape, example = _NUMBERS[name]
    try:
        numbers = np.array(value, float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(np.nan)
    fits = numbers.ndim == len(shape) and numbers.size > 0
    fits = fits and all(want in (-1, got) for want, got in zip(shape, numbers.shape, strict=True))
    if fits and np.isfinite(numbers).all():
        sizes = numbers[..., :2] if name.startswith("beam") else numbers
        if name == "trim_box" or np.all(sizes >= 0 if name in _MAY_BE_ZERO else sizes > 0):
            return numbers.tolist()
    raise InputError(f"{name} cannot be {value!r}. Write it like {name}={example}.")
