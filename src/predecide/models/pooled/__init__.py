"""Groups that resemble each other: each has a normal effect on the family's first parameter."""
