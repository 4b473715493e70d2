"""Independent quantities set against each other: differences, ratios and ranks."""
