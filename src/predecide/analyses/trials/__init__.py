"""Is it worth going on? Interim analysis and stopping rules."""
