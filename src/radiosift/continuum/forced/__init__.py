"""Fluxes of given places and shapes in an image, whether or not anything was found there."""
