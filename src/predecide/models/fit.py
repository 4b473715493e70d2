"""A model with its data: the one facade that every family shares."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from predecide.core import checks
from predecide.core.arrays import Array, Mask, any_of, arrays_in, floats, ignore_float_errors, shape_of, unwrapped
from predecide.core.choices import Side
from predecide.core.errors import InputError
from predecide.core.groups import Groups, in_order_of
from predecide.core.ranged import Ranged
from predecide.core.ranges import Figure
from predecide.data.observing import are_names
from predecide.data.rows import Rows
from predecide.data.sample import Sample
from predecide.data.summaries.counted import exposure_of
from predecide.distributions.affine import affine
from predecide.distributions.distribution import Distribution, Subject
from predecide.distributions.fractions.requirements import Content, CoverageRequirement, is_next_value
from predecide.distributions.law import Law
from predecide.distributions.transformed import Divided
from predecide.inference.population import Population
from predecide.inference.row_forecasts import RowForecasts
from predecide.models.blocks import Figures, in_blocks
from predecide.models.intervals import checked_plan, rank_in_words
from predecide.models.new_rows import forecasts_by_group, read_new_rows
from predecide.numerics.box import corners, figures_over
from predecide.present import words
from predecide.present.charts import Chart
from predecide.present.report import Basis, Report, reasons_by_key
from predecide.present.result import Reportable

if TYPE_CHECKING:
    from predecide.distributions.joint.multivariate_t import MultivariateT
    from predecide.inference.leave_out.base import LeftOut
    from predecide.models.model import Model


class Choice(NamedTuple):
    """How a fit's family was picked, and how to get the fit of the second choice."""

    reason: str
    second: "Callable[[], Fit] | None"


class Fit(Basis, Reportable):
    """A model fitted to data. Ask it for the distribution of a future observation or of a parameter.

    Without groups the answers are floats. With them they are arrays in the order of `groups`, and a group with too
    little data is listed in `skipped` and gets nan.

    Examples:
        >>> fit = pre.Normal().from_summary(n=30, mean=0.8056, sd=0.00928)
        >>> round(fit.predict_count(1000, above=0.79).probability(at_least=900), 3)
        0.91
    """

    choice: Choice | None = None
    has_predictors: ClassVar[bool] = False  # whether it predicts only `at` new rows

    if TYPE_CHECKING:  # only some kinds of fit have these, and the kind depends on the data and the options
        as_prior: Any
        confidence_bound: Any
        new_group: Any

    @ignore_float_errors
    def __init__(self, model: "Model[Any]", sample: Sample[Any]) -> None:
        self.model, self.sample = model.for_summary(sample.summary), sample
        self.shape = (len(sample.groups),) if sample.groups else ()
        if sample.groups is not None and not sample.groups:
            raise InputError("There is nothing to fit: the data have no rows.")
        self.problems = self._problems()
        if not np.any(self.usable):
            reason = next(reason for reason, found in self.problems.items() if found.any())
            left_out = f" ({words.counted(sample.missing.sum(), 'blank')} left out)" if sample.missing.any() else ""
            where = " to any group" if self.shape else ""
            raise InputError(f"Cannot fit {self.model_name}{where}: {reason}{left_out}.")
        self._summary = sample.summary if np.all(self.usable) else sample.summary.blanked(np.asarray(self.usable))

    def _problems(self) -> dict[str, Mask]:
        """A group must have a proper posterior under every plausible prior."""
        variants = self.model.variants()
        found = variants.at(corners(variants.axes, self.shape)).problems(self.sample.summary)
        return {
            reason: np.any(mask, axis=0) if np.ndim(mask) > len(self.shape) else np.asarray(mask)
            for reason, mask in found.items()
        }

    @property
    def model_name(self) -> str:
        """The name of the model; after `Auto`, of the family with the most weight."""
        return type(self.model.alternatives[0]).__name__

    @cached_property
    @ignore_float_errors
    def runner_up(self) -> "Fit | None":
        """After `Auto`, the fit of its second choice, if there is one that can be fitted. Otherwise None."""
        try:
            return self.choice.second() if self.choice and self.choice.second else None
        except InputError:
            return None

    @cached_property
    @ignore_float_errors
    def warnings(self) -> Mapping[str, str]:
        """Signs that the model does not suit the data, by kind: "dispersion", "skew", "impossible", "misfit",
        "order" and "prior".

        Each has a sentence that says what to do, and is printed with every result.

        Examples:
            >>> list(pre.Poisson().fit([0, 7, 2, 15, 1, 4, 0, 9, 3, 22]).warnings)
            ['dispersion']
        """
        from predecide.models.choosing.diagnostics import warnings_of

        return warnings_of(self)

    @property
    @ignore_float_errors
    def mixture_weights(self) -> Array:
        """The probability of each part of a `Prior.mixture` after the data; with groups, a row for each part."""
        return self.model.prior_weights(self._summary)

    @property
    def n(self) -> Any:
        """The number of values; for `Binomial` of trials, and for `Poisson` the exposure."""
        return whole_if_possible(self.sample.summary.size())

    @property
    def missing(self) -> Any:
        """The number of rows left out for a blank."""
        return whole_if_possible(self.sample.missing)

    @property
    def groups(self) -> list[Any] | None:
        """The sorted group keys: tuples for several columns, and None, last, for a blank key."""
        return list(self.sample.groups.keys) if self.sample.groups else None

    @property
    def grouping(self) -> Groups | None:
        return self.sample.groups

    @property
    def variable(self) -> str | None:
        origin = self.sample.batches[0].origins.get("values") if self.sample.batches else None
        return origin.column if origin else None

    @cached_property
    def usable(self) -> Mask | bool:
        return ~any_of([*self.problems.values(), np.zeros(self.shape, dtype=bool)])

    @cached_property
    def skipped(self) -> Mapping[Any, str]:
        """The groups that could not be fitted, each with the reason."""
        return reasons_by_key(self.grouping, self.problems)

    def __getitem__(self, key: Any) -> "Fit":
        """The fit of one group."""
        return self.model.fitted(self.sample.group(key))

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("A fit is not a list. Loop over fit.groups, and take each as fit[key].")

    @ignore_float_errors
    def update(self, values: Any, *, data: Any = None, by: Any = None, **columns: Any) -> "Fit":
        """A new fit that also knows these data, which may bring new groups. The arguments are those of `fit`.

        Returns:
            A fit of all the data. This one is unchanged.
        """
        if by is None and data is not None and self.grouping:
            by = (self.grouping.columns[:-1] or None) if are_names(values) else self.grouping.columns
        return self.model.fitted(self.sample.plus(self.model.observe(values, data, by, columns)))

    @ignore_float_errors
    def typical_size(self) -> Array | None:
        """For counts whose rows had trials or exposures: those of each group's average row, rounded."""
        if self.sample.length is None or not self.model.is_counted:
            return None
        mean = self.model.exposure_in(self.sample.summary) / self.sample.length
        mean = np.where(mean > 0, mean, 1)
        digit = 1 if "trials" in self.sample.roles else np.minimum(10 ** (np.floor(np.log10(mean)) - 2), 1)
        sizes = np.maximum(np.round(mean / digit), 1) / np.round(1 / digit)
        return floats(sizes.flat[0] if np.ptp(sizes) == 0 else sizes)

    def _row_laws(self, rows: Rows) -> Law:
        """The law of each new row, whose codes are places in this fit's groups. A structure overrides it."""
        population = self._populations.single("Scoring rows")
        return self.model.row_laws(population, rows.codes, np.broadcast_to(exposure_of(rows), rows.size))

    def _new_rows(self, values: Any, data: Any, by: Any, columns: Mapping[str, Any]) -> tuple[Rows, RowForecasts]:
        """Later rows as they were read, blank ones too, and the forecasts for those that the fit can place.

        The arguments are those of `update`. A regression or a series overrides it to read its predictors or times.
        """
        rows = read_new_rows(self.sample, self.model.roles, values, data, by, columns)
        return rows, forecasts_by_group(rows, self.grouping, self._row_laws)

    def _rows_are_alike(self, rows: Rows) -> bool:
        """Whether the group alone decides the law of each of these rows."""
        return not self.has_predictors and bool(np.all(exposure_of(rows) == 1)) and self._earlier_laws(1) is None

    def _model_names(self) -> list[str] | str:
        """The name of the model, or of each group's."""
        return self.model_name

    def _earlier_laws(self, ahead: int) -> Iterable[RowForecasts] | None:
        """For a series: its own rows, in blocks, each predicted from those at least `ahead` periods earlier."""
        return None

    def _left_out(self, asker: str) -> "LeftOut":
        from predecide.inference.leave_out.cases import Cases

        return self.model.variants().single(asker).left_out(self, Cases.of(self.sample, asker))

    def _in_blocks(self, figures: Figures) -> Mapping[str, Any]:
        return in_blocks(self, figures)

    def _population_under(self, model: "Model[Any]") -> Population:
        """The posterior of these data under a variant of the model that has no ranges."""
        return model.population(self._summary)

    @cached_property
    @ignore_float_errors
    def _populations(self) -> Ranged[Population]:
        return self.model.variants().map(self._population_under)

    @ignore_float_errors
    def _ask(self, name: str, question: Callable[[Population], Law], *, ordered: bool = True) -> Distribution:
        """The distribution that a question to the posterior gives, under every plausible prior.

        `ordered` says that the answer moves one way as the prior mean rises.
        """
        laws = (self._populations if ordered else self._populations.unordered()).map(question)
        laws.middle()  # so that a question which the model cannot answer fails here
        return Distribution(laws, Subject(name, self, question if ordered else None))

    def posterior(self, name: str) -> Distribution:
        """The distribution of a parameter, such as "mean" or "rate".

        Returns:
            The posterior `Distribution`.
        """
        return self._ask(f"the {name}".replace("_", " "), methodcaller("parameter", name))

    def predict(self) -> Distribution:
        """The distribution of the next observation.

        This is the posterior predictive distribution (Geisser, section 3.4).

        Returns:
            A `Distribution`.
        """
        return self._ask(f"the next {self.model.value_noun}", methodcaller("predictive"))

    def predict_total(self, m: ArrayLike) -> Distribution:
        """The distribution of the total of the next `m` observations; for `Poisson`, in an exposure of `m`.

        The observations share the unknown parameters, and so are dependent (Geisser, section 3.4).

        Returns:
            A `Distribution`.
        """
        size = self._checked("m", m, self.model.total_size)
        return self._ask(f"the total of {self.model.describe_span(said(size, 'm'))}", methodcaller("total", size))

    def predict_mean(self, m: ArrayLike) -> Distribution:
        """The distribution of the mean of the next `m` observations.

        Returns:
            A `Distribution`, that of `predict_total(m)` divided by `m`.
        """
        size = self._checked("m", m, self.model.total_size)
        return self._ask(f"the mean of {self.model.describe_span(said(size, 'm'))}", partial(mean_of_next, size))

    def predict_count(
        self, m: ArrayLike, *, above: ArrayLike | None = None, below: ArrayLike | None = None
    ) -> Distribution:
        """The distribution of how many of the next `m` observations fall strictly above, below or between limits.

        It is a binomial distribution, averaged over the posterior (Geisser, section 3.10).

        Returns:
            A `Distribution` of a count from 0 to `m`.
        """
        size, limits = self._checked("m", m, checks.positive_count), self._limits(above, below)
        name = f"the number {range_in_words(*limits)} among {self.model.describe_next(said(size, 'm'))}"
        return self._ask(name, methodcaller("count", size, *limits), ordered=above is None or below is None)

    def predict_fraction(self, *, above: ArrayLike | None = None, below: ArrayLike | None = None) -> Distribution:
        """The distribution of the long-run fraction of observations strictly above, below or between limits.

        It is the limit of `predict_count(m)` over `m` (Geisser, section 3.10).

        Returns:
            A `Distribution` of a share from 0 to 1.
        """
        limits = self._limits(above, below)
        name = f"the long-run fraction {range_in_words(*limits)}"
        return self._ask(name, methodcaller("fraction", *limits), ordered=above is None or below is None)

    def predict_fraction_out(self, *, lower: ArrayLike | None = None, upper: ArrayLike | None = None) -> Distribution:
        """The distribution of the long-run fraction of observations below `lower` or above `upper`.

        Returns:
            A `Distribution` of a share from 0 to 1.

        Examples:
            >>> fit = pre.Normal().from_summary(n=20, mean=750, sd=2)
            >>> round(fit.predict_fraction_out(lower=744, upper=756).probability(above=0.02), 2)
            0.11
        """
        low, high = self._specification(lower, upper)
        sides = (range_in_words(*side) for side in ((None, low), (high, None)))
        name = f"the long-run fraction {' or '.join(filter(None, sides))}"
        if low is None or high is None:
            return self._ask(name, methodcaller("fraction", high, low))
        if self.predict().laws.middle().discrete:
            low, high = np.nextafter(low, -np.inf), np.nextafter(high, np.inf)
        return self._ask(
            name, lambda posterior: affine(posterior.fraction(low, high), floats(-1), floats(1)), ordered=False
        )

    def _specification(self, lower: ArrayLike | None, upper: ArrayLike | None) -> tuple[Array | None, Array | None]:
        given = {"lower": lower, "upper": upper}
        low, high = (None if x is None else self._checked(name, x, checks.finite) for name, x in given.items())
        if low is None and high is None:
            raise InputError("Give the limits of the specification: lower=, upper= or both.")
        if low is not None and high is not None and np.any(checks.fitting("lower", low, high.shape) >= high):
            raise InputError("The lower limit must be less than the upper one. Swap them.")
        return low, high

    def predict_order(self, m: ArrayLike, rank: ArrayLike) -> Distribution:
        """The distribution of the `rank`-th smallest of the next `m` observations: 1 is the least, `m` the greatest.

        It is the distribution of an order statistic, averaged over the posterior.

        Returns:
            A `Distribution`.

        Examples:
            >>> round(pre.Normal().from_summary(n=7, mean=0, sd=1).predict_order(10, 9).ppf(0.95), 4)
            2.6448
        """
        k_of_m = checked_plan(self.grouping, m, self._checked("rank", rank, checks.positive_count), k_name="rank")
        name = f"{rank_in_words(k_of_m)} of {self.model.describe_next(said(k_of_m.m, 'm'))}"
        return self._ask(name, methodcaller("percentile", k_of_m))

    @ignore_float_errors
    def predict_joint(self, m: Any) -> "MultivariateT":
        """The joint distribution of the next `m` observations of a `Normal` fit. `region(level)` holds them together.

        Returns:
            A `MultivariateT`.

        Examples:
            >>> round(pre.Normal().from_summary(n=7, mean=0, sd=1).predict_joint(2).region(0.95).volume, 1)
            36.6
        """
        size = int(checks.positive_count.one("m", m))
        if self.grouping:
            raise InputError("predict_joint needs a fit without groups. Take one group with fit[key].")
        subject = Subject(self.model.describe_next(f"{size:,}"), self)
        if (found := self._populations.single("predict_joint").joint(size, subject)) is None:
            raise InputError(
                f"This {self.model_name} fit has no joint region. It takes Normal, uncensored, or Regression."
            )
        return found

    def posterior_quantile(self, p: ArrayLike) -> Distribution:
        """The distribution of the value that a share `p` of the population lies below. B10 life has p = 0.1.

        Returns:
            The posterior `Distribution` of that quantile.

        Examples:
            >>> round(pre.Normal().from_summary(n=10, mean=0, sd=1).posterior_quantile(0.9).ppf(0.95), 4)
            2.3546
        """
        share = self._checked("p", p, checks.probability)
        name = f"the population's {said(share, 'p')} quantile"
        return self._ask(name, methodcaller("percentile", Content(share)))

    def prediction_interval(
        self,
        level: ArrayLike = 0.95,
        *,
        m: ArrayLike = 1,
        k: ArrayLike | None = None,
        occasions: ArrayLike = 1,
        side: Side = "both",
    ) -> tuple[Figure, Figure]:
        """The interval that holds at least `k` of the next `m` observations, on every occasion, with this probability.

        The probability is predictive. For `Normal` with its default prior it is also the exact confidence level
        (Geisser, sections 2.1.1 and 3.4).

        Args:
            level: The probability.
            m: The number of observations on each occasion.
            k: How many of them must fall inside; by default all.
            occasions: How often the same limits will be used, as for the wells of a site.
            side: "upper" gives an upper limit, with the low end at the end of the support; "lower" mirrors it.

        Returns:
            Its low and high ends.

        Examples:
            >>> fit = pre.Normal().from_summary(n=8, mean=0, sd=1)
            >>> round(fit.prediction_interval(0.95, m=3, k=1, occasions=10, side="upper")[1], 4)
            1.363
        """
        return self._interval(checked_plan(self.grouping, m, k, occasions), level, side)

    def tolerance_interval(
        self, content: ArrayLike, level: ArrayLike = 0.95, *, side: Side = "both"
    ) -> tuple[Figure, Figure]:
        """The interval that holds at least a share `content` of the population, with probability `level`.

        `side` is as in `prediction_interval`. The probability is a posterior one, about the long-run fraction inside
        (Geisser, section 3.10).

        Returns:
            Its low and high ends.

        Examples:
            >>> [round(end, 4) for end in pre.Normal().from_summary(n=10, mean=0, sd=1).tolerance_interval(0.9)]
            [-2.8563, 2.8563]
        """
        return self._interval(Content(self._checked("content", content, checks.probability)), level, side)

    @ignore_float_errors
    def _interval(self, requirement: CoverageRequirement, level: ArrayLike, side: Side) -> tuple[Figure, Figure]:
        shape = np.broadcast_shapes(self.shape, shape_of(*arrays_in(requirement)))
        wanted = checks.fitting("level", self._checked("level", level, checks.probability), shape)
        limits = methodcaller("interval", requirement, wanted, checks.word("side", side, Side))
        posteriors = self._populations if is_next_value(requirement) else self._populations.unordered()
        low, high = figures_over(posteriors, limits, self.usable)
        return low, high

    def _checked(self, name: str, value: object, rule: checks.Rule) -> Array:
        """An argument that must pair off with the groups."""
        return checks.fitting(name, rule(name, in_order_of(self.grouping, name, value)), self.shape)

    def _limits(self, above: ArrayLike | None, below: ArrayLike | None) -> tuple[Array | None, Array | None]:
        low, high = (
            None
            if limit is None or np.all(self._checked(name, limit, checks.number) == open_end)
            else self._checked(name, limit, checks.finite)
            for name, limit, open_end in (("above", above, -np.inf), ("below", below, np.inf))
        )
        if low is None and high is None:
            raise InputError("Say which values count: give above=, below= or both.")
        if low is not None and high is not None and np.any(checks.fitting("above", low, high.shape) >= high):
            raise InputError("No value is both above and below those limits: above must be less than below.")
        return low, high

    def _how_much_data(self) -> str:
        return self.model.describe_sample(self.sample)

    def facts(self) -> Mapping[str, str]:
        data = self._how_much_data()
        if self.grouping:
            data += f", in {words.counted(len(self.grouping), 'group')}"
        if blanks := self.sample.missing.sum():
            data += f"; {words.counted(blanks, 'blank')} left out"
        data = "; ".join([data, *self.sample.remarks.phrases])
        model = self.model.describe()
        if len(self.model.alternatives) > 1 and not self.shape:
            model += f"; after the data, {', '.join(map(words.percent, self.mixture_weights))}"
        return {"Data": data, "Model": model} | ({"Chosen": self.choice.reason} if self.choice else {})

    def report(self) -> Report:
        return self.predict().report()

    @ignore_float_errors
    def chart(self) -> Chart:
        """The next observation with its 95% interval, over the data if the fit has them."""
        ahead = self.predict()
        from predecide.models.fit_chart import fit_chart

        return fit_chart(ahead, self.sample, ahead.interval(), "95% interval")


def mean_of_next(m: Array, posterior: Population) -> Law:
    return Divided(posterior.total(m), m)


def said(value: Array, fallback: str) -> str:
    return fallback if value.ndim else words.stated(value)


def range_in_words(above: Array | None, below: Array | None) -> str:
    limits = {"above": above, "below": below}
    return " and ".join(f"{word} {said(limit, 'its limit')}" for word, limit in limits.items() if limit is not None)


def whole_if_possible(values: Array) -> Any:
    values = floats(values)
    return unwrapped(values.astype(np.int64) if np.all(checks.count.holds(values)) else values.copy())
