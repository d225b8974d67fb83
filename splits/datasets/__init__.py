"""Datasets: the catalog, downloads, loading, filters and simulation."""
