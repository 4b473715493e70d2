"""The final analysis of one arm or two, as a function of the totals still to come."""
