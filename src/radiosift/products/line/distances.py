"""Luminosity distances. Importing astropy.cosmology would add half a second to every run."""

import numpy as np

from radiosift.spectral import C_KMS

# Planck18. Its one massive neutrino counts as matter at the redshifts of HI surveys.
_HUBBLE_KMS_PER_MPC = 67.66
_MATTER = 0.30966 + 0.0014397


def luminosity_distance_mpc(redshift: np.ndarray) -> np.ndarray:
    """Within 1 part in 10,000 of astropy's Planck18, up to redshift 1."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    along = redshift[:, None] * (nodes + 1) / 2
    expansion = np.sqrt(_MATTER * (1 + along) ** 3 + 1 - _MATTER)
    return (
        (1 + redshift)
        * C_KMS
        / _HUBBLE_KMS_PER_MPC
        * redshift
        / 2
        * (weights / expansion).sum(axis=1)
    )
