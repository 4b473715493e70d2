"""Small data sets and fits that several tests use."""

import numpy as np

import predecide as pre

VALUES = [9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.7, 10.6]
FAULTS = np.repeat([4, 5, 6, 7, 8, 9, 10, 11, 12, 14], [1, 1, 2, 3, 3, 3, 2, 3, 1, 1])  # Longford, Table 5.1
LINES = {
    "line": ["b", "a", "b", "a", "c", "b", "a", "c", "c", "c"],
    "size": [5.0, 1.0, 7.0, 2.0, 3.0, 9.0, 4.0, 3.5, 4.5, 6.0],
}


def normal(mean=0.0, sd=1.0):
    return pre.Normal(sd=sd).fit([mean]).posterior("mean")


def binomial(successes, trials, prior=None):
    return pre.Binomial(prior).from_summary(successes=successes, trials=trials)


def two_in_125(prior=None):
    return binomial(2, 125, prior)


def plausible_faults():
    return pre.Poisson(pre.Prior(mean=pre.between(6, 11), n=pre.between(6, 10))).fit(FAULTS)
