"""Stopping rules for a schedule of looks, and the exact chances of each way out of them."""
