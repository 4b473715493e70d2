"""A family and a prior turn a summary into a fit."""
