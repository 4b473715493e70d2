"""Types, errors and argument checks that every layer shares."""
