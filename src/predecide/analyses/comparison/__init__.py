"""Which group or treatment is better, and by how much."""
