"""Read and write tables: catalogues, positions and verdicts."""
