"""An argument that is labelled by group goes to its group, whatever its order."""

import numpy as np
import pandas as pd
import pytest
from compare import close

import predecide as pre

TABLE = pd.DataFrame(
    {"y": [1, 2, 4, 11, 12, 15, 21, 25, 26.0], "site": list("aaabbbccc"), "line": np.repeat([3, 5, 9], 3)}
)
QUESTIONS = {
    "cdf": lambda fit, x: fit.predict().cdf(x),
    "decide": lambda fit, x: pre.decide(fit.posterior("mean"), x, pre.losses.Linear()).probability_above,
    "total": lambda fit, x: fit.predict_total(x).mean(),
    "count": lambda fit, x: fit.predict_count(5, above=x).mean(),
    "limit": lambda fit, x: fit.prediction_interval(m=x)[1],
    "interim": lambda fit, x: pre.interim(fit, future=x, above=9, probability=0.9).probability_of_success,
}


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
@pytest.mark.parametrize("by", ["site", "line"])
def test_a_series_or_a_dict_is_read_by_key(question, by):
    fit, backwards = pre.Normal().fit("y", data=TABLE, by=by), TABLE.groupby(by).y.median()[::-1]
    expected = close(question(fit, [2, 12, 25]))
    assert question(fit, backwards) == expected
    assert question(fit, backwards.rename_axis(None)) == expected
    assert question(fit, backwards.to_dict()) == expected


def test_the_row_numbers_of_a_shuffled_table_are_no_labels():
    shuffled = pd.DataFrame({"mean": [1.0, 5, 9]}, index=[2, 0, 1])
    ahead = pre.Normal().from_summary(n=5, mean=shuffled["mean"], sd=1).predict()
    assert ahead.cdf(shuffled["mean"]) == close([0.5] * 3)


def test_a_group_without_a_value_is_named():
    with pytest.raises(pre.InputError, match="no value for 'c'"):
        pre.Normal().fit("y", data=TABLE, by="site").predict().cdf({"a": 1, "b": 2})


@pytest.mark.parametrize("labels", [list("aabbbbbcc"), [0, 0, 1, 1, 1, 1, 1, 2, 2]])
def test_a_classifier_reads_shares_and_losses_by_class(labels):
    classes, costs = sorted(set(labels)), np.array([[0, 1, 2], [3, 0, 4], [5, 6, 0]])
    shares, loss = pd.Series(labels).value_counts(normalize=True), pd.DataFrame(costs, classes, classes)
    model = pre.PredictiveClassifier(priors=shares, loss=loss.iloc[::-1, [1, 2, 0]]).fit(TABLE[["y"]], labels)
    assert model.priors_ == close([2 / 9, 5 / 9, 2 / 9])
    assert model.model_.loss.tolist() == costs.tolist()
