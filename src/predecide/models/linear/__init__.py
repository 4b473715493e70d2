"""Normal linear models, of one response or several. All rest on `least_squares`."""
