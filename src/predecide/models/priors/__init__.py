"""What was known before the data, and what it expected of them."""
