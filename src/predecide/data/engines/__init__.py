"""Summaries of lazy frames, worked out by the engine that holds them: polars, DuckDB, Dask or Spark."""
