"""Commands: parse options, call the library, print."""
