"""Predictions set against what came: new rows against a baseline, and a model against its own data."""
