"""Each row as the other rows predict it, for checks, model choice and backtests."""
