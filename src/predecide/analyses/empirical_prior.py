from predecide.analyses.priors.estimate import EstimatedPrior as EstimatedPrior
from predecide.analyses.priors.estimate import estimate_prior as estimate_prior
