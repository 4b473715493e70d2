"""Geisser's predictive discrimination, as a scikit-learn classifier."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from predecide.analyses.classification.classes import Classes, class_laws, require_finite
from predecide.analyses.classification.classification import Classification, each_alone, in_sequence, jointly
from predecide.analyses.classification.errors import ErrorRates, error_rates
from predecide.core import checks
from predecide.core.arrays import Array, floats, ignore_float_errors
from predecide.core.choices import Covariance
from predecide.core.errors import InputError, MissingExtraError, listed
from predecide.core.groups import Groups, in_order_of

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise MissingExtraError("Classifying needs scikit-learn. Install it: pip install scikit-learn") from error

# Blanks are found later, where the message can name their row and at no cost to a long prediction.
AS_NUMBERS = {"dtype": np.float64, "ensure_all_finite": False}


class NotNumbersError(InputError, TypeError):
    """Bad input for which scikit-learn's conventions demand a TypeError."""


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None
    except TypeError as error:
        raise NotNumbersError(f"X must be a table of numbers: {error}") from None
    except OverflowError:
        raise InputError("X has a number that is too large to work with: numbers end near 1e308.") from None


class PredictiveClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify by normal measurements, allowing for the uncertainty of each class's mean and covariance.

    Unlike plug-in discriminant analysis, its probabilities stay honest when the classes are small. This is predictive
    discrimination (Geisser, section 9.3).

    Args:
        covariance: "pooled" for one covariance, or "separate" for one in each class.
        priors: The known shares of the classes, by class or in the order of `classes_`, or "equal". Use these if
            the class sizes were fixed by design. By default the shares are learnt from the sizes.
        prior_counts: What is added to each class's size to learn its share: one number, or one for each class.
        loss: The cost of each mistake, as `loss[true][assigned]`. It changes labels, never probabilities.

    Examples:
        >>> sizes = [[5.0, 3.4], [4.6, 3.1], [5.4, 3.9], [4.9, 3.0], [6.4, 3.2], [5.5, 2.3], [6.5, 2.8], [5.7, 2.8]]
        >>> model = pre.PredictiveClassifier().fit(sizes, ["a"] * 4 + ["b"] * 4)
        >>> model.predict_proba([[5.4, 3.2]]).round(2).tolist()
        [[0.9, 0.1]]
    """

    def __init__(
        self, covariance: Covariance = "pooled", priors: Any = None, prior_counts: Any = 1.0, loss: Any = None
    ) -> None:
        self.covariance = covariance
        self.priors = priors
        self.prior_counts = prior_counts
        self.loss = loss

    @ignore_float_errors
    def fit(self, X: Any, y: Any) -> Self:
        """Learn the classes from rows of measurements X and their labels y.

        Returns:
            The classifier itself.
        """
        pooled = checks.word("covariance", self.covariance, Covariance) == "pooled"
        with _as_input_errors():
            rows, y = validate_data(self, X, y, **AS_NUMBERS)
            try:
                labels, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
            except TypeError:
                raise InputError("Unknown label type: y mixes kinds of label or has blanks. Use one kind.") from None
            check_classification_targets(y)
        if len(labels) < 2:
            raise InputError(f'y has only one class, "{labels[0]}". Classifying takes two or more.')
        columns = list(getattr(self, "feature_names_in_", range(rows.shape[1])))
        require_finite(rows, columns)
        shares, counts = self._shares(labels, floats(sizes))
        laws = class_laws(rows, codes, labels.tolist(), columns, pooled=pooled)
        self.model_ = Classes(labels, laws, floats(sizes), pooled, shares, counts, self._loss(labels))
        self.classes_, self.priors_ = labels, shares
        return self

    def _shares(self, labels: NDArray[Any], sizes: Array) -> tuple[Array, Array | None]:
        added = checks.non_negative("prior_counts", _by_class(labels, "prior_counts", self.prior_counts))
        _require_shape("prior_counts", added, sizes.shape if added.ndim else (), labels)
        if self.priors is None:
            return (sizes + added) / np.sum(sizes + added), sizes + added
        if isinstance(self.priors, str):
            checks.one_of("priors", self.priors, ["equal"])
            return np.full(len(labels), 1 / len(labels)), None
        priors = checks.weights("priors", _by_class(labels, "priors", self.priors))
        return _require_shape("priors", priors, sizes.shape, labels), None

    def _loss(self, labels: NDArray[Any]) -> Array | None:
        if self.loss is None:
            return None
        loss = _by_class(labels, "loss", self.loss)
        return _require_shape("loss", checks.finite("loss", loss), 2 * labels.shape, labels).copy()

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        with _as_input_errors():
            return floats(validate_data(self, X, reset=False, **AS_NUMBERS))

    def _few_rows(self, X: Any) -> Array:
        rows = self._rows(X)
        self.model_.probabilities(rows[:32])  # refuses blanks and rows that overflow; more rows are refused anyway
        return rows

    @ignore_float_errors
    def predict_proba(self, X: Any) -> Array:
        """The chance of each class for each row by itself.

        Returns:
            An array with a row for each row and a column for each of `classes_`.
        """
        rows = self._rows(X)
        return self.model_.probabilities(rows)

    @ignore_float_errors
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, which never underflows.

        Returns:
            An array in the shape of `predict_proba`.
        """
        rows = self._rows(X)
        return self.model_.probabilities(rows, log=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of least expected loss for each row; without `loss`, the most probable.

        Returns:
            An array of labels.
        """
        return self.classify(X).labels

    @ignore_float_errors
    def classify(self, X: Any) -> Classification:
        """`predict` and `predict_proba` as one result, ready to print or export.

        Returns:
            A `Classification`.
        """
        rows = self._rows(X)
        return each_alone(self.model_, rows)

    @ignore_float_errors
    def predict_joint(self, X: Any) -> Classification:
        """Classify a few rows together, each informed by all the others.

        Without `loss` the labels are the most probable labelling as a whole. There may be at most 2²⁰ labellings. See
        Geisser, section 9.3.1.

        Returns:
            A `Classification`.
        """
        rows = self._few_rows(X)
        return jointly(self.model_, rows)

    @ignore_float_errors
    def predict_sequential(self, X: Any) -> Classification:
        """Classify a few rows in order, each informed by those before it, whose true classes stay unknown.

        See Geisser, section 9.3.1.

        Returns:
            A `Classification`.
        """
        rows = self._few_rows(X)
        return in_sequence(self.model_, rows)

    @ignore_float_errors
    def error_rates(self, draws: int = 200_000, rng: object = None) -> ErrorRates:
        """How `predict` will do on future units: exact for two pooled classes, else from `draws` of each class.

        Returns:
            An `ErrorRates`, with the `confusion` table and the overall `error`.
        """
        check_is_fitted(self, "model_")
        return error_rates(self.model_, int(checks.positive_count.one("draws", draws)), checks.generator(rng))


def _by_class(labels: NDArray[Any], name: str, value: Any) -> Any:
    """A dict, or a pandas series or frame whose labels are the classes, in their order. A table goes row by row."""
    if hasattr(value, "loc") and set(value.index) == set(labels):
        value = dict(value.iterrows() if value.ndim == 2 else value.items())
    found = in_order_of(Groups(("class",), labels.tolist()), name, value)
    return [_by_class(labels, name, each) for each in found] if isinstance(value, Mapping) else found


def _require_shape(name: str, values: Array, shape: tuple[int, ...], labels: NDArray[Any]) -> Array:
    if values.shape != shape:
        raise InputError(f"{name} must have shape {shape} for the classes {listed(labels)}, but it has {values.shape}.")
    return values
