"""Rows in time order: their times, the periods that they fall in, and the series that they make."""
