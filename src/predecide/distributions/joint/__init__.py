"""The distributions of several measurements at once."""
