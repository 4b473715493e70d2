"""Classify the rows of one table by what another has taught."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from predecide.analyses.classification.classifier import PredictiveClassifier
from predecide.core.arrays import ignore_float_errors
from predecide.core.errors import InputError
from predecide.data.formulas.design import Design
from predecide.data.formulas.formula import Formula
from predecide.data.tables import column_names, columns_of


def other_numeric_columns(data: Any, label: str) -> Formula:
    """The formula that predicts a column of labels from every numeric column beside it."""
    table = columns_of(data, [name for name in column_names(data) if name != label])
    return Formula.of_columns([label], [name for name, column in table.items() if column.is_numeric()])


@dataclass(frozen=True, eq=False)
class Labelled:
    """The complete rows of a table, read by a formula such as "species ~ length + log(mass)"."""

    design: Design
    measurements: pd.DataFrame
    labels: Any
    missing: int

    @classmethod
    @ignore_float_errors
    def read(cls, formula: Formula, data: Any) -> "Labelled":
        if len(formula.responses) > 1 or formula.responses[0].kind != "column" or not formula.predictors:
            raise InputError('Classifying takes one column of classes and some measurements, as in "kind ~ x + y".')
        measured = replace(formula, responses=(), terms=tuple(term for term in formula.terms if term))
        design, rows, missing = Design.learn(measured, data, formula.responses[0].name)
        for factor in design.levels:
            raise InputError(f'"{factor.name}" holds categories, but classes are told apart by measurements only.')
        assert rows.groups is not None and rows.codes is not None
        known = np.array([key is not None for key in rows.groups.keys])[rows.codes]
        labels = np.array([str(key) for key in rows.groups.keys])[rows.codes[known]]
        table = pd.DataFrame(design.matrix(rows)[known], columns=design.names)
        return cls(design, table, labels, int(missing.sum() + np.sum(~known)))

    def teach(self, classifier: PredictiveClassifier) -> PredictiveClassifier:
        classifier.fit(self.measurements, self.labels)
        classifier.model_ = replace(classifier.model_, missing=self.missing)
        return classifier

    @ignore_float_errors
    def new_rows(self, new: Any) -> pd.DataFrame:
        return pd.DataFrame(self.design.read_new(new).matrix, columns=self.design.names)
