"""Results describe themselves once, as a `Report`; one renderer draws each format."""
