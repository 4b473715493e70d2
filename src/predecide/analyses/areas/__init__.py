"""Estimates for many small areas, and the decisions that rest on them (Longford, chapter 7)."""
