"""The chance that a study will succeed: a `Study` for each conjugate family, and `refitting` for any other."""
