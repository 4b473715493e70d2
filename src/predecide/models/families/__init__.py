"""One module for each family of a single measurement or count, and the parts that they share."""
