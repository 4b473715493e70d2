"""Rivals whose predictives have closed forms: other lifetimes, another weight on one row, and another prior."""

from dataclasses import replace

import numpy as np
from scipy import special

from predecide.analyses.arguments import conjugate_family
from predecide.analyses.perturbation.change import Rivals, Standard, by_differences
from predecide.core import checks
from predecide.core.arrays import Array, Pair, floats
from predecide.core.errors import InputError
from predecide.data.censoring import ends_of
from predecide.distributions.families.continuous import BetaPrime, Normal, StudentT
from predecide.distributions.families.on_logs import LogLomax
from predecide.distributions.law import Law
from predecide.distributions.mixed import Mixed
from predecide.distributions.transformed import Exp, Shifted
from predecide.inference.evidence import is_conjugate, is_proper, log_evidence
from predecide.models.linear.regression_fit import RegressionFit
from predecide.models.priors.prior import Prior


def _lives(standard: Standard) -> Pair:
    """The least and the greatest that each unit's life can be. The rivals to the exponential keep its prior 1/rate."""
    model = standard.fit.model
    is_suited = conjugate_family(model, standard.fit._summary) == "exponential" and model.prior is None
    standard.require(is_suited, "an Exponential() fit with no prior, whose times are exact or still running")
    least, most = standard.cases.joined(lambda rows: np.column_stack(ends_of(rows, floor=0))).T
    return least, most


def weibull_shape(standard: Standard) -> Rivals:
    times, failures = _lives(standard)[0], standard.fit._summary.events

    def law(shape: float) -> Law:
        log_total = special.logsumexp(shape * np.log(times), b=standard.cases.copies)
        logs = LogLomax(floats(1), failures, floats(log_total / shape), floats(1 / shape))
        return Exp(logs, floats(-shape), failures * shape)

    return by_differences(standard, law, origin=1)


def gamma_shape(standard: Standard) -> Rivals:
    standard.require(np.array_equal(*_lives(standard)), "an Exponential() fit with no prior and no censoring")
    n, total = standard.fit._summary.n, standard.fit._summary.exposure
    return by_differences(standard, lambda shape: BetaPrime(floats(shape), n * shape, total), origin=1)


def guaranteed_life(standard: Standard) -> Rivals:
    times, latest = _lives(standard)

    def law(life: float) -> Law:
        total = floats(standard.cases.copies @ np.maximum(times - life, 0))
        if life > latest.min() or total == 0:
            raise InputError(
                f"A guaranteed life of {life:g} is too long: the first failure came at {latest.min():g}, and some "
                "unit must have outlived the guarantee."
            )
        return Shifted(BetaPrime(floats(1), standard.fit._summary.events, total), floats(life))

    return Rivals(law, np.inf)  # the support moves, so the divergence is of first order


def row_weight(standard: Standard, row: int) -> Rivals:
    """Weighted least squares, by a rank-one update in the whitened basis."""
    rows, residuals, new = _whitened(standard)
    places = np.flatnonzero(standard.cases.positions == checks.count.one("row", row))
    if not len(places):
        raise InputError(f"Row {row} is not among those fitted. Rows count from 0, with the blank ones.")
    place, own, t = places[0], rows[places[0]], standard.law
    leverage = min(float(own @ own), 1)

    def law(weight: float) -> Law:
        divisor, counts = 1 - leverage + weight * leverage, standard.cases.copies.copy()
        pull = (weight - 1) / divisor
        moved = residuals - pull * residuals[place] * (rows @ own)
        moved[place] = residuals[place] / divisor
        counts[place] = counts[place] - 1 + weight
        variance = (counts @ moved**2) / t.df * (1 + new @ new - pull * (own @ new) ** 2)
        return StudentT(t.df, t.loc + pull * residuals[place] * (own @ new), np.sqrt(variance))

    return by_differences(standard, law, origin=1)


def _whitened(standard: Standard) -> tuple[Array, Array, Array]:
    """The rows fitted, their residuals, and the row to predict."""
    fit, cases = standard.fit, standard.cases
    is_one_sample = conjugate_family(fit.model, fit._summary) == "normal" and fit.model.prior is None
    standard.require(
        (is_one_sample or isinstance(fit, RegressionFit)) and isinstance(standard.law, StudentT),
        "a Normal() fit or a normal Regression, without bounds, prior, known sd or censoring",
    )
    if is_one_sample:
        row = floats([fit._summary.n**-0.5])
        return np.broadcast_to(row, (len(cases), 1)), cases.column("values", 0) - fit._summary.mean, row
    return fit.rows.thin_q, fit.rows.residuals[:, 0], fit.solution.whitened(fit.design.read_new(standard.at).matrix[0])


def rival_prior(standard: Standard, other: Prior) -> Rivals:
    """Some of the prior's weight goes to the other, and the data then reweigh the two."""
    own, summary = standard.fit.model, standard.fit._summary
    suits = "a Normal, Binomial, Poisson or Exponential fit that has a conjugate posterior"
    standard.require(hasattr(own, "prior") and is_conjugate(own, summary), suits)
    model = replace(own, prior=checks.instance("other", other, Prior, "a Prior")).variants().single("perturb")
    for whose, each in (("The fit's prior", own), ("other", model)):
        if not is_proper(each, summary):
            raise InputError(
                f"{whose} is improper, so the data cannot weigh one prior against the other. "
                "State each with a mean and an n, and for an unknown sd with data_sd and data_df too."
            )
    rival: Law = standard.fit._population_under(model).predictive()
    log_factor = log_evidence(model, summary) - log_evidence(own, summary)

    def law(share: float) -> Law:
        log_odds = special.logit(share) + log_factor
        weights = floats(special.expit(-log_odds)), floats(special.expit(log_odds))
        if share == 1 or weights[0] == 0:
            return rival
        return Mixed((standard.law, rival), weights) if weights[1] > 0 else standard.law

    return Rivals(law, float(np.exp(2 * log_factor + np.log(_chi_square(rival, standard.law)))))


def _chi_square(law: Law, other: Law) -> float:
    """∫law²/other − 1. Between normals it can draw on values too far out for quadrature."""
    if isinstance(law, Normal) and isinstance(other, Normal):
        ratio, gap = (law.scale / other.scale) ** 2, (law.loc - other.loc) / other.scale
        return float(np.expm1(gap**2 / (2 - ratio) - np.log1p(-((1 - ratio) ** 2)) / 2)) if ratio < 2 else np.inf
    found = float(law.expect(lambda z: np.expm1(np.nan_to_num(law.logpdf(z) - other.logpdf(z)))))
    return np.inf if np.isnan(found) else max(found, 0)
