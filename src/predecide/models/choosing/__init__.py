"""Whether a family suits the data: the tests behind `Auto` and `fit.warnings`."""
