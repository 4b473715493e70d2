"""From the rows of a regression to the posterior of one family: exactly if it can, else by Laplace and nodes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from predecide.core.arrays import Array, Index, Mask, any_of, floats
from predecide.core.errors import InputError
from predecide.core.progress import tracked
from predecide.data.censoring import middles
from predecide.inference import importance
from predecide.inference.family import Observed
from predecide.inference.importance import Proposal, Refined
from predecide.inference.laplace import MANY_ROWS, Funnel, Mode, StudentPrior, Target, find_mode, normality, spans_of
from predecide.inference.row_nodes import Cloud
from predecide.models.censored_rows import undetected
from predecide.models.linear.least_squares import LeastSquares, rank_problems
from predecide.models.linear.regression_population import RegressionPopulation
from predecide.models.regression.additive import RelinkedCloud, RelinkedTarget, Tapered
from predecide.models.regression.bends import Bends
from predecide.models.regression.layout import Block, Layout
from predecide.models.regression.parts import SCALES, Part
from predecide.models.regression.posteriors import NodeCoefficients, OfOneFamily
from predecide.numerics.threads import blocks, in_threads

SLOPE_SCALE, LOG_ODDS_SCALE, SPREAD_SCALE = 2.5, 10.0, 1.5
WIDEST = 3.0  # in the log spread. Past it the weak prior is cut off: a flat intercept would outgrow any t tail
HEADROOM = 2  # times the greatest value or residual seen, up to which a tapered mean or sd is exponential
MOST_NODES = 10**8  # of all groups together
MOST_COEFFICIENTS = 500  # unless the posterior is normal
INACCURATE = (
    "the posterior is too far from normal to work out accurately; use fewer terms, merge rare categories, write a "
    "column with many categories as (1 | column), or add rows"
)


def solver_for(part: Part, layout: Layout) -> "ExactSolver | NodeSolver":
    records = layout.records
    is_plain = (
        part.moved == 1
        and not part.relink
        and "entry" not in records.columns
        and np.array_equal(records["low"], records["high"])
    )
    is_normal = part.model.normal_on in ("identity", "log")  # on the roots, a 0 stands for any root below it
    return (ExactSolver if is_normal and is_plain and not part.has_moments else NodeSolver)(part, layout)


class ExactSolver:
    """Weighted least squares. Figures have an entry for each group, even if there is just one."""

    def __init__(self, part: Part, layout: Layout) -> None:
        self.part, self.layout, self.size = part, layout, len(layout.design.names) - 1 + len(part.links)
        records, design, sd = layout.records, layout.design, getattr(part.model, "sd", None)
        values, intercept = SCALES[part.link].apply(records["low"]), design.formula.intercept
        scatter = layout.scatter(records["count"], values)
        found = rank_problems(scatter, design.names, ["the response"] * (sd is None), intercept=intercept)
        self.problems = {
            reason.replace('"the response"', "the response"): mask.reshape(-1) for reason, mask in found.items()
        }
        if "variance" in records.columns:  # weights of 1 or more, as a summary expects
            most = records["variance"].max()
            scatter = layout.scatter(records["count"] * most / records["variance"], values)
            scatter = replace(scatter, n=scatter.n / most, factor=scatter.factor / np.sqrt(most))
        usable = ~any_of(found.values())
        solution = LeastSquares.of(scatter.blanked(usable), len(design.names), intercept=intercept)
        known = None if sd is None else np.where(usable, sd, np.nan)
        self.solution = replace(solution, rows=np.where(usable, records.n, np.nan), sd=known)

    @cached_property
    def log_likelihood(self) -> Array:
        records, solution = self.layout.records, self.solution
        n, squares = records.totals(1), solution.residual_factor[..., 0, 0].reshape(-1) ** 2
        variance = squares / n if solution.sd is None else solution.sd.reshape(-1) ** 2
        values = records["low"]
        stretch = {"log": values, "sqrt": 2 * np.sqrt(values + (values == 0) / 4)}.get(self.part.link, floats(1))
        jacobian = records.totals(np.log(stretch * np.sqrt(records.columns.get("variance", 1))))
        return floats(-(n * np.log(2 * np.pi * variance) + squares / variance) / 2 - jacobian)

    def posterior(self, wanted: Mask) -> tuple[OfOneFamily, Mask]:
        """With the groups for which it failed."""
        return RegressionPopulation(self.solution, self.layout.design.names, self.part), np.zeros_like(wanted)


class _Started(NamedTuple):
    block: Block
    target: Target
    mode: Mode


class NodeSolver:
    def __init__(self, part: Part, layout: Layout) -> None:
        self.part, self.layout, self.width = part, layout, len(layout.design.names)
        self.spans = spans_of(self.width, part.moved, len(part.links))
        self.size = self.spans[-1].stop

    @cached_property
    def problems(self) -> Mapping[str, Mask]:
        records, part = self.layout.records, self.part
        n, found = records.totals(1), dict(self.layout.problems)
        if part.model.is_counted:
            return found | {"there are no events": (records.totals(records["low"]) == 0) & (part.link != "logit")}
        if np.any(records["low"] == -np.inf):
            found |= {reason: mask.reshape(-1) for reason, mask in undetected(records.responses).items()}
        found["no failures were seen"] = records.totals(records["high"] < np.inf) == 0
        found["every value is 0"] = records.totals(~self._are_floored) == 0
        needed = self.size - len(part.links) + 2 if len(part.links) > 1 else 0
        return {f"there are too few complete rows; it takes at least {needed}": n < needed} | found

    @property
    def _are_floored(self) -> Mask:
        return np.asarray((self.layout.records["high"] == 0) & bool(self.part.power))

    @cached_property
    def has_weak_spread(self) -> Mask:
        """Where the default prior on the spread would leave the posterior improper."""
        records = self.layout.records
        if self.part.model.is_counted or len(self.spans) == 1:
            return np.zeros(records.n.size, dtype=bool)
        from_new = records.totals(records.columns.get("entry", floats(0)) == 0)
        is_bounded = np.isfinite(records["high"] - records["low"]) & ~self._are_floored
        distinct = np.bincount(records.owner, is_bounded, records.n.size)
        return np.asarray((distinct <= self.width) | (from_new == 0))

    def _target(self, block: Block) -> tuple[Target, Array]:
        """With the coefficients from which to start."""
        records, part, count = self.layout.records, self.part, len(block.groups)
        rows = Observed(*(block.column(records[name]) for name in ("low", "high", "size")))
        entry, variance = (
            block.column(records[name]) if name in records.columns else None for name in ("entry", "variance")
        )
        offset = None if variance is None else np.log(variance) / 2
        level, slopes, sd, scatter = _rough_fit(part, block, rows)
        inner = SCALES[part.links[0]].invert(level)
        starts, scales = (
            each.T.copy() for each in part.model.guess(inner, scatter if part.links[0] == "identity" else inner)
        )
        if part.has_sd and len(self.spans) > 1:
            starts[:, 1] = np.log(scatter) - (0 if offset is None else block.mean_of(offset)[:, 0, 0])
        scales[:, 0] = scatter if part.links[0] == "identity" else np.minimum(scatter, 1)

        start, scale = np.zeros((count, self.size)), np.full((count, self.size), SLOPE_SCALE)
        scale[:, : self.width] *= np.maximum(sd, 1)[:, None]
        centre, firsts = start.copy(), [span.start for span in self.spans]
        start[:, firsts], weak = starts, self.has_weak_spread[block.groups]
        scale[:, firsts[1:]] = np.where(weak, SPREAD_SCALE, np.inf)[:, None]
        if part.links[0] == "identity" and part.has_sd and len(firsts) > 1:
            centre[:, firsts[1]] = np.log(sd)  # an sd has units, which a shape has not
        if self.layout.design.formula.intercept:
            scale[:, 0], start[:, 0] = LOG_ODDS_SCALE if part.link == "logit" else np.inf, level
        else:  # the coefficients carry the level between them, so the prior is about the nearest to a constant
            centre[:, : self.width] = start[:, : self.width] = level[:, None] * _least_squares(
                block, 1 + 0 * block.copies
            )
        start[:, : self.width] += slopes
        prior = StudentPrior(centre, scale, floats(weak) * (WIDEST if part.has_sd else -WIDEST), ~weak)
        fields = part.family, block.terms, rows, block.copies, entry, offset, part.moved, prior, scales
        if part.relink:
            return RelinkedTarget(*fields, constant=_constant(part, block, rows, scatter)), start
        return Target(*fields), start

    @cached_property
    def _started(self) -> list[_Started]:
        usable, found = self.layout.is_usable & ~any_of(self.problems.values()), []
        for block in tracked([each for each in self.layout.blocks if usable[each.groups].any()], "Finding modes"):
            target, start = self._target(block := block.only(usable[block.groups]))
            found.append(_Started(block, target, find_mode(target, start)))
        return found

    @cached_property
    def log_likelihood(self) -> Array:
        """At the posterior mode."""
        found = np.full(self.layout.records.n.size, np.nan)
        for block, target, mode in self._started:
            found[block.groups] = target.log_likelihood(mode.centre)
        return found

    def _transform(self, block: Block) -> Array:
        """For each group, from the coefficients of the standardised terms to those of the centred ones."""
        transform = np.tile(np.eye(self.size), (len(block.groups), 1, 1))
        for span in self.spans[: self.part.moved]:
            transform[:, span, span] = block.transform
        return transform

    def at_modes(self) -> Cloud:
        """The normal approximation."""
        count, size = self.layout.records.n.size, self.size
        centre, factor, origin = (
            np.full((count, size), np.nan),
            np.zeros((count, size, size)),
            np.zeros((count, self.width)),
        )
        constant = np.full(count, np.nan)
        for block, target, mode in self._started:
            if isinstance(target, RelinkedTarget):
                constant[block.groups] = target.constant
            transform, origin[block.groups] = self._transform(block), block.origin
            centre[block.groups], factor[block.groups] = (
                (transform @ mode.centre[..., None])[..., 0],
                transform @ mode.factor,
            )
        fields = self.spans, self.part.moved, centre, factor, origin, None
        return RelinkedCloud(*fields, constant=constant) if self.part.relink else Cloud(*fields)

    def posterior(self, wanted: Mask) -> tuple[OfOneFamily, Mask]:
        """With the groups for which it failed."""
        count, size = len(wanted), self.size
        if wanted.sum() * importance.usual_size(size) > MOST_NODES:
            most = MOST_NODES // importance.usual_size(size)
            raise InputError(f"This regression takes at most {most:,} groups at a time. Fit them in batches.")
        normal = self.at_modes()
        centre, factor, weights = normal.centre, normal.factor, [np.empty(0)] * count
        is_normal, fan = np.zeros(count, dtype=bool), Funnel(np.zeros((count, size)), np.zeros(count))
        own_points: dict[int, Array] = {}
        fans_out = len(self.spans) == 2 and self.part.moved == 1 and not self.part.model.is_counted
        for block, target, mode in tracked(self._started, "Weighing nodes"):
            if not len(which := np.flatnonzero(wanted[block.groups])):
                continue
            groups, target, mode = block.groups[which], target.groups(which), Mode._make(each[which] for each in mode)
            funnel = Funnel(mode.centre, np.zeros(len(which)))
            if block.terms.shape[-1] >= MANY_ROWS and mode.is_found.all():
                mean, remainder = normality(target, mode)
                mode, target, is_normal[groups] = mode._replace(centre=mean), remainder or target, remainder is None
            elif fans_out:
                funnel = Funnel.of(target, mode)
            found = Refined(mode.centre, mode.factor, [])
            if not is_normal[groups].all():
                found, bent = _weighed_or_bent(target, mode, funnel)
                own_points |= {int(groups[place]): each for place, each in bent.items()}
                funnel.power[list(bent)] = 0
            transform = self._transform(block)[which]
            centre[groups], fan.anchor[groups] = (
                (transform @ each[..., None])[..., 0] for each in (found.centre, funnel.anchor)
            )
            factor[groups], fan.power[groups] = transform @ found.factor, funnel.power
            for group, each in zip(groups, found.weights, strict=False):
                weights[group] = each
        if self.part.has_moments:
            weights = [each * (each > importance.SLIGHT) for each in weights]
        has_nodes = np.array([len(each) > 0 for each in weights])
        if has_nodes.any() and is_normal.any():
            points, log_density = importance.student_points(importance.usual_size(size), size)
            plain = np.exp((logs := -np.sum(points**2, axis=0) / 2 - log_density) - logs.max())
            weights = [plain if is_it else each for is_it, each in zip(is_normal, weights, strict=True)]
        centre[~(has_nodes | is_normal)] = np.nan
        cloud = replace(normal, weights=weights if has_nodes.any() else None, own_points=own_points)
        cloud = replace(cloud, funnel=fan) if fan.power.any() else cloud
        posterior = NodeCoefficients(self.part, self.layout.design.names, cloud, self.layout.records.n.shape)
        return posterior, wanted & np.isnan(centre[:, 0])


def _constant(part: Part, block: Block, rows: Observed, scatter: Array) -> Array:
    """What another link needs of each group: the log of the most that its values bear out, or a typical value."""
    if part.relink is Tapered:
        values = (rows.high + part.model.is_counted / 2) / rows.size
        if part.moved > 1:
            values = np.abs(values - _least_squares(block, values)[:, None] @ block.terms)
        return floats(np.log(HEADROOM * values.max(axis=(1, 2))))
    if part.moved > 1:
        return scatter
    is_positive = rows.low > 0
    mean_log = block.mean_of(np.log(np.where(is_positive, rows.low, 1))) / block.mean_of(floats(is_positive))
    return floats(np.exp(mean_log[:, 0, 0]))


def _least_squares(block: Block, values: Array) -> Array:
    """Roughly, from some of the rows if there are very many."""
    some = slice(None, None, max(1, block.terms.shape[-1] // (500 * block.terms.shape[1])))
    weighted = block.terms[..., some] * block.copies[..., some]
    inverse = np.linalg.pinv(weighted @ block.terms[..., some].mT, 1e-12, hermitian=True)
    return floats((inverse @ (weighted @ values[..., some].mT))[..., 0])


def _rough_fit(part: Part, block: Block, rows: Observed) -> tuple[Array, Array, Array, Array]:
    """On the formula's scale: the response's level, its slopes, its sd, and its sd about the line."""
    scale, ones = SCALES[part.link], np.ones(len(block.groups))
    if part.model.is_counted and not part.has_linear_mean:
        events, size = (np.sum(block.copies * each, axis=(1, 2)) for each in (rows.low, rows.size))
        return scale.apply((events + 0.5) / (size + (part.link == "logit"))), floats(0), ones, ones
    points = middles(scale.apply(rows.low), scale.apply(rows.high))
    is_finite = np.isfinite(points)  # a time of 0 has no log
    points = np.where(is_finite, points, np.min(points, axis=-1, keepdims=True, where=is_finite, initial=np.inf))
    level = block.mean_of(points)
    slopes = _least_squares(block, points - level)
    sd, scatter = (block.sd_of(points - level - line)[:, 0, 0] for line in (0, slopes[:, None] @ block.terms))
    sd = np.where(sd > 0, sd, 1)
    return level[:, 0, 0], slopes, sd, np.where(scatter > 1e-6 * sd, scatter, sd)


def _weighed(target: Target, mode: Mode, funnel: Funnel) -> Refined:
    count, size = mode.centre.shape
    if size > MOST_COEFFICIENTS:
        return Refined(mode.centre, mode.factor, [])
    mode = funnel.straightened(mode)
    if len(lost := np.flatnonzero(~mode.is_found)):
        mode = _searched(target, mode, lost)

    def of_some(some: slice) -> Refined:
        def log_density(nodes: Array, which: Index) -> Array:
            which = which + some.start
            coefficients, log_jacobian = funnel.stretched(nodes, which) if funnel.power.any() else (nodes, floats(0))
            return target.groups(which).log_density(coefficients) + log_jacobian

        found = importance.refined(log_density, mode.centre[some], mode.factor[some])
        return found._replace(
            weights=[each[: None if ok else 0] for each, ok in zip(found.weights, mode.is_found[some], strict=True)]
        )

    parts = in_threads(of_some, blocks(count, max(1, 2**17 // (size * importance.usual_size(size)))))
    centres, factors, weights = zip(*parts, strict=True)
    return Refined(np.concatenate(centres), np.concatenate(factors), [each for some in weights for each in some])


def _weighed_or_bent(target: Target, mode: Mode, funnel: Funnel) -> tuple[Refined, dict[int, Array]]:
    """With the points of the groups that needed their own. A long group is bent first, since failing costs it dear."""
    is_long = target.terms.shape[-1] >= MANY_ROWS or target.folded is not None
    if is_long and mode.is_found[0] and (bent := _bent(target, mode)):
        return Refined(bent[0][None], bent[1][None], [bent[2]]), {0: bent[3]}
    found, points = _weighed(target, mode, funnel), {}
    for place in (place for place, each in enumerate(found.weights) if not len(each) and mode.is_found[place]):
        own = np.array([place])
        if not is_long and (bent := _bent(target.groups(own), Mode._make(each[own] for each in mode))):
            found.centre[place], found.factor[place], found.weights[place], points[place] = bent
    return found, points


def _bent(target: Target, mode: Mode) -> tuple[Array, Array, Array, Array] | None:
    """For one group that no t law matches: the centre and factor of other nodes, their weights, and their points."""
    size = mode.centre.shape[1]
    if size > MOST_COEFFICIENTS or not len((bends := Bends.of(target, mode)).directions):
        return None

    def log_density(nodes: Array, which: Index) -> Array:
        coefficients, log_jacobian = bends.stretched(nodes, which)
        return target.log_density(coefficients) + log_jacobian

    [centre], [factor], [weights] = importance.refined(log_density, *bends.straightened()[:2])
    if not len(weights):
        return None
    points = importance.student_points(len(weights), size)[0]
    nodes = bends.stretched(centre + points.T @ factor.T, np.arange(1))[0]
    return centre, factor, weights, floats(np.linalg.solve(factor, (nodes - centre).T))


def _searched(target: Target, mode: Mode, lost: Index) -> Mode:
    """Where Newton's method fails, as at the edge of a support, the search that needs no derivatives may not."""
    own, centre, factor, is_found = target.groups(lost), mode.centre.copy(), mode.factor.copy(), mode.is_found.copy()
    steps = np.repeat(own.scales, [span.stop - span.start for span in own.spans], axis=1)
    proposal, is_found[lost] = importance.adapted(
        lambda nodes, which: own.groups(which).log_density(nodes.T).T, Proposal.around(centre[lost].T, steps.T)
    )
    centre[lost], factor[lost] = proposal.centre.T, proposal.factor
    return Mode(centre, factor, is_found)
