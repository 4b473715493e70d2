"""The stopping table of a planned study, with its operating characteristics."""
