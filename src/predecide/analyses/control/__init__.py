"""What setting hits the target (Geisser 7)."""
