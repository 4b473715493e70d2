"""Whether a family suits the data: `Auto`, and the tests behind it and `fit.warnings`."""
