"""Laws whose tails are sums or integrals, and the tables that make them quick."""
