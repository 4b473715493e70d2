"""Laws (formulas on arrays) and the one public `Distribution` that wraps them."""
