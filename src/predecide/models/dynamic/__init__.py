"""Rows in time order: a level that drifts, a damped trend and a season."""
