"""Options that are one of a few words. Type checkers, `checks.word` and the command line all read them here."""

from typing import Literal, TypeAlias

Better: TypeAlias = Literal["higher", "lower"]
OneSide: TypeAlias = Literal["upper", "lower"]
Side: TypeAlias = Literal["both", OneSide]
Direction: TypeAlias = Literal["above", "below"]

# Series
Gaps: TypeAlias = Literal["zero", "unknown"]
Every: TypeAlias = Literal["day", "week", "month"]
Combine: TypeAlias = Literal["sum", "mean"]

# Priors, and doing without one
PriorMethod: TypeAlias = Literal["hierarchical", "likelihood", "moments", "reuse"]
ClassicalMethod: TypeAlias = Literal["plugin", "mlpd", "kl", "butler", "hinkley", "fisher"]
Omit: TypeAlias = Literal["value", "one_per_group", "block"]
ReuseKind: TypeAlias = Literal["order", "sd"]

# Checks
Criterion: TypeAlias = Literal["loo", "loo_plugin", "prequential", "evidence", "aic", "bic", "discrepancy"]
Measure: TypeAlias = Literal["kl", "hellinger", "kl_normal"]
NamedChange: TypeAlias = Literal[
    "student", "contamination", "power", "weibull", "gamma", "origin", "prior", "weight", "covariate"
]

# Decisions and studies
Solvable: TypeAlias = Literal["mean", "a", "b", "shape", "rate", "threshold"]
Risk: TypeAlias = Literal["average", "worst"]
Covariance: TypeAlias = Literal["pooled", "separate"]
Vary: TypeAlias = Literal["prevalence", "over", "under"]

# Small areas
AreaMethod: TypeAlias = Literal["hierarchical", "fay-herriot", "composite"]
AreaRule: TypeAlias = Literal["posterior", "policy"]
AwardCut: TypeAlias = Literal["equal", "proportional", "threshold"]
