"""The long-run fraction of values in a range, and the counts and limits that follow from it."""
