"""The finder for continuum images. `search` joins the steps."""
