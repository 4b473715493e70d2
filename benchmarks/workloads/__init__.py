"""Each module has `races()`, which builds its data and yields a `Race` for each job."""
