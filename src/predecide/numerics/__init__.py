"""Batched numerical routines that know no statistics. A nan entry stays nan and harms no other."""
