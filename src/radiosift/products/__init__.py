"""What a run hands over: catalogues, masks and records."""
