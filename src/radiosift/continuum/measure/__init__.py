"""The sizes, fluxes, masks and spectral indices of continuum sources."""
