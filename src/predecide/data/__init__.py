"""Files and tables in, summaries out. No other layer reads data frames."""
