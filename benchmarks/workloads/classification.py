"""The chances of 5 classes for a million rows. The peers plug in estimates, so they agree only roughly."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import predecide as pre
from benchmarks.harness import Inputs, Race

PEERS = [("pooled", 1, "LDA", LinearDiscriminantAnalysis), ("separate", 3.5, "QDA", QuadraticDiscriminantAnalysis)]


def races(inputs: Inputs) -> Iterator[Race]:
    rng = inputs.rng(10)
    means, labels = 0.5 * rng.normal(size=(5, 20)), np.arange(inputs.size(10**6)) % 5
    known, new = (means[labels[:size]] + rng.normal(size=(size, 20)) for size in (10**4, len(labels)))
    for covariance, goal, name, peer in PEERS:
        ours, theirs = (
            model.fit(known, labels[: len(known)]) for model in (pre.PredictiveClassifier(covariance), peer())
        )
        title = f"class probabilities, {len(new):,} rows by 20 columns, {covariance} covariance"
        peers = {f"scikit-learn {name}": partial(theirs.predict_proba, new)}
        yield Race(title, goal, partial(ours.predict_proba, new), peers, atol=0.03)
