"""The finder for spectral-line cubes. `search` joins the steps."""
