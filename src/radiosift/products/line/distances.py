"""Luminosity distances. Importing astropy.cosmology would add half a second to every run."""

import numpy as np

from radiosift.core.spectral_axis import C_KMS

# Planck18. Its one massive neutrino counts as matter at the redshifts of HI surveys.
_HUBBLE_KMS_PER_MPC = 67.66
_MATTER = 0.30966 + 0.0014397
_STEPS = 64


def luminosity_distance_mpc(redshift: np.ndarray) -> np.ndarray:
    """Within 1 part in 10,000 of astropy's Planck18, up to redshift 1."""
    along = redshift[:, None] * (np.arange(_STEPS) + 0.5) / _STEPS
    expansion = np.sqrt(_MATTER * (1 + along) ** 3 + 1 - _MATTER)
    return (1 + redshift) * redshift * C_KMS / _HUBBLE_KMS_PER_MPC * (1 / expansion).mean(axis=1)
