"""Signs that a regression's family does not suit the data, or that an answer rests on the prior."""

import numpy as np
from scipy import special

from predecide.core.errors import listed
from predecide.data.formulas.design import codes_of
from predecide.models.regression.formula_fit import FormulaFit
from predecide.models.regression.parts import SCALES
from predecide.models.regression.structure import Solution
from predecide.present import words

OVERDISPERSED = 0.01
BOUND = "a bound, not an estimate: the prior sets its other end."


def warnings_of(fit: FormulaFit, solution: Solution) -> dict[str, str]:
    found = {"no events": _no_events(fit, solution), "dispersion": _dispersion(fit, solution)}
    found["separation"] = None if found["no events"] else _separation(fit, solution)
    if (lost := np.max(solution.lost, where=np.reshape(fit.usable, -1), initial=0)) > 0.05:
        found["left out"] = (
            f"Families with {words.percent(lost)} of the weight could not be worked out accurately, and are left out "
            "of the average. Use fewer terms, or name a family."
        )
    return {kind: text for kind, text in found.items() if text}


def _no_events(fit: FormulaFit, solution: Solution) -> str | None:
    records, part = solution.layout.records, fit._part
    if part.model.is_counted:
        kinds = {"no events": records["low"] > 0}
        kinds |= {"only successes": records["low"] < records["size"]} if part.link == "logit" else {}
    else:
        kinds = {"no failures": records["high"] < np.inf, "nothing detected": records["low"] > -np.inf}
        kinds |= {"only zeros": records["high"] > 0} if part.power else {}
    found = []
    for factor, levels in fit.design.levels.items():
        cells = records.owner * len(levels) + records.inputs[codes_of(factor.columns[0])].astype(np.intp)
        for kind, is_event in kinds.items():
            empty = np.flatnonzero((np.bincount(cells) > 0) & (np.bincount(cells, is_event) == 0)) % len(levels)
            if len(empty):
                names = listed([words.label(levels[place]) for place in np.unique(empty)])
                found.append(f"{factor.columns[0]} {names} had {kind}")
    text = "; ".join(found) + (" in some group" if fit.grouping else "")
    return f"The rows with {text}, so the answer there is {BOUND}" if found else None


def _separation(fit: FormulaFit, solution: Solution) -> str | None:
    records = solution.layout.records
    is_yes, is_no = records["low"] == records["size"], records["low"] == 0
    if fit._part.link != "logit" or fit.grouping or not np.all(is_yes | is_no):
        return None
    if not (is_yes.any() and is_no.any()):
        return "Every row has the same outcome, so the answer is a bound, not an estimate."
    columns = {**dict(zip(fit.design.names, solution.layout.matrix().T, strict=True)), "": solution.linear_predictor()}
    for name, values in columns.items():
        yes, no = values[is_yes], values[is_no]
        if np.ptp(values) > 0 and (yes.min() >= no.max() or no.min() >= yes.max()):
            culprit = f'"{name}" separates' if name else f"Together, {listed(fit.design.formula.predictors)} separate"
            return f"{culprit} yes from no, so the slope has {BOUND}"
    return None


def _dispersion(fit: FormulaFit, solution: Solution) -> str | None:
    """Pearson's statistic, with the variance that it has when counts are small."""
    part, records = fit._part, solution.layout.records
    if not part.model.wider or len(solution.solvers) > 1 or (part.link == "logit" and records["size"].max() == 1):
        return None
    rate = SCALES[part.link].invert(solution.linear_predictor())
    variance, weights = (
        records["size"] * rate * (1 - rate * (part.link == "logit")),
        records["count"] * np.isfinite(rate),
    )
    pearson = np.nansum(weights * (records["low"] - records["size"] * rate) ** 2 / variance)
    df = weights.sum() - len(fit.design.names) * np.sum(fit.usable)
    stretch = 1 + np.nansum(weights / variance) / (2 * weights.sum())
    if np.any(weights % 1):  # the rows are a sample, which says less than those that it stands for
        stretch *= weights @ weights / weights.sum()
    if df < 1 or not special.chdtrc(df / stretch, pearson / stretch) < OVERDISPERSED:
        return None
    return (
        f"The rows vary {words.number(pearson / df)} times as much as {part.name} expects, so this answer is too "
        f"sure: use family={part.model.wider}()."
    )
