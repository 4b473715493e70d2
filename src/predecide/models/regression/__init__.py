"""Covariates for every family: a formula gives the first parameter of each row."""
