"""What a test result means, which of two tests to give, and where to cut a marker."""
