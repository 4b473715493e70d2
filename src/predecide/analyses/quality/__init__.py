"""The standard answers of quality and reliability work."""
