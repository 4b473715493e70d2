"""Does the answer survive a change of model or prior (Geisser 6.1 to 6.4)."""
