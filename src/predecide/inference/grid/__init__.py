"""Posteriors with no closed form, on a grid over the spread and the location of a family."""
