"""Laws with formulas of their own."""
