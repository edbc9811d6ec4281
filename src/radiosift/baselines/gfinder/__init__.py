"""gfinder's search (Ward, ICRAR, 2018): a patch classifier that is slid over each plane."""
