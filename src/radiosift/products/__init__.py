"""What a run hands over: catalogues, masks, maps, spectra and the report."""
