"""Any family with one grouping term. Each group's effect is integrated out numerically at each shared node.

The shared parameters are the log sd between groups, the coefficients, and the family's other parameters.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from predecide.core.arrays import Array, Index, Mask, Pair, any_of, equal_rows, floats, map_arrays
from predecide.core.errors import InputError
from predecide.data.censoring import middles
from predecide.data.summaries.distinct import Distinct, as_distinct
from predecide.data.summaries.summary import Moments, Pooling
from predecide.inference.family import LINKS, Kernel, Observed
from predecide.inference.importance import LogDensity, Proposal
from predecide.models.model import Parametric
from predecide.models.pooled.conditional import SCORES, EffectTable, conditional_mode, hermite_integral
from predecide.models.pooled.hierarchy import (
    NEW,
    NO_SPREAD_WITHIN,
    SETTLED,
    Effects,
    Hierarchy,
    Layout,
    Targets,
    compact,
    measurement_scale,
    too_few_groups,
)
from predecide.models.pooled.shared import (
    MOST_NEWTON_STEPS,
    Shared,
    SpreadPrior,
    along_the_ridge,
    newton_step,
    polynomial_likelihood,
)
from predecide.models.pooled.strays import Sites, Strays, find_strays
from predecide.numerics.ragged import RaggedIndex
from predecide.numerics.special import LOG_ROOT_TWO_PI
from predecide.numerics.threads import blocks

CELLS = 2**13  # rows times nodes at a time
ORDERS = (3, 5, 7, 10, 15, 25, 45, 100)  # of the quadrature rules that are tried
MOST_CHECKED = 100  # groups on which they are tried
MOST_ERROR, ROUGH = 0.02, 0.005  # in the log likelihood: of all groups together, and of one against its table
NEAR = 0.03  # of a parameter's reach, within which the last slopes and curvatures place the modes well enough
MANY_GROUPS, MANY_ROWS = 25, 150  # from which a polynomial may stand for the likelihood
MOST_COEFFICIENTS = 30
LOG_ODDS_SD = 10.0  # of the prior on the common value
WIDEST_STRAY = 5.0  # the sd of its effect, in logs or log odds
SLOPE_SD = 2.5  # of the prior on the effect of one sd of a covariate, on a log or logit scale


@dataclass(frozen=True, eq=False)
class TabledEffects(Effects):
    centre: Array
    table: Array  # groups × nodes × `SCORES`: the quantiles of the effect
    entries: Index  # each target's group there

    def take(self, chosen: Index) -> Self:
        return replace(super().take(chosen), entries=self.entries[chosen])

    def first(self, nodes: Index, z: Array) -> Array:
        position = (z - SCORES[0]) / (SCORES[1] - SCORES[0])
        cell = np.clip(position, 0, len(SCORES) - 2).astype(np.intp)
        start, stop = (self.table[self.entries[:, None], nodes, cell + step] for step in (0, 1))
        return floats(self.centre[:, nodes] + start + (stop - start) * (position - cell))


class Block(NamedTuple):
    """Some groups at some nodes. Arrays are nodes × groups, or nodes × rows."""

    nodes: slice
    places: slice
    groups: Index
    kernel: Kernel
    runs: RaggedIndex
    repeats: Array | None
    centre: Array  # of each group, at the mean of its rows
    sd: Array
    theta: list[Array]  # of each row, with no effect

    def log_density(self, effect: Array) -> Array:
        is_ragged = len(self.runs.owner) > len(self.runs)
        first = self.theta[0] + (effect[..., self.runs.owner] if is_ragged else effect)
        values = self.kernel.values([first, *self.theta[1:]])
        values = values if self.repeats is None else values * self.repeats
        values = np.add.reduceat(values, self.runs.starts, axis=-1) if is_ragged else values
        return floats(values - (effect * (np.sqrt(0.5) / self.sd)) ** 2)


class GeneralHierarchy(Hierarchy):
    family: Parametric

    def __init__(self, family: Parametric, layout: Layout, between_sd: float | None) -> None:
        self.family, self.studies, self.link = family, layout.studies, family.first_link
        size = len(layout.study)
        entries = layout.summary
        entries = entries if isinstance(entries, Distinct) else map_arrays(entries, lambda each: each + np.zeros(size))
        rows, count, entry = _rows_of(family, entries)
        self.levels, groups = compact(layout.groups[0], np.bincount(entry, minlength=size) > 0)
        order = np.argsort(group := self.levels[layout.groups[0][entry]], kind="stable")
        self.rows, self.count, entry = rows.at(order), count[order], entry[order]
        self.runs = RaggedIndex(np.bincount(group, minlength=groups))
        self.study, self.copies = layout.study[entry[self.runs.starts]], np.ones(groups)
        self.group_counts = floats(np.bincount(self.study, minlength=self.studies))
        self.problems = dict(too_few_groups(self.group_counts, between_sd))
        self.live = np.arange(0)
        if not groups:
            return
        whole = entries.pooled(Pooling(size, layout.study, self.studies))
        self.problems = dict(family.improper(whole)) | self.problems
        if len(family.links) > 1 and not family.is_counted:
            differs = self.runs.largest(self.rows.low) > -self.runs.largest(-self.rows.high)
            self.problems[NO_SPREAD_WITHIN] = np.bincount(self.study, differs, self.studies) == 0
        self._read_covariates(None if layout.x is None else layout.x[entry], layout.has_intercept)
        self._start(between_sd)
        if layout.x is None and len(self.count) == groups:
            self._merge_equal_groups()

    def _read_covariates(self, x: Array | None, has_intercept: bool) -> None:
        """In a basis of columns that are uncorrelated, with a mean square of 1. The intercept stays as it is."""
        self.has_intercept, self.basis, self.means, self.gaps = (
            has_intercept,
            np.eye(1),
            np.ones((len(self.runs), 1)),
            None,
        )
        if x is None or (x.shape[1] == 1 and has_intercept):
            return
        if x.shape[1] > MOST_COEFFICIENTS:
            raise InputError(
                f"With (1 | group), this family takes up to {MOST_COEFFICIENTS} coefficients, but the formula has "
                f"{x.shape[1]:,}. Leave out columns with many categories."
            )
        factor = np.linalg.qr(x * np.sqrt(self.count / self.count.sum())[:, None], mode="r")
        self.basis = np.linalg.inv(factor * np.sign(np.diag(factor))[:, None])
        x = x @ self.basis
        self.means = np.add.reduceat(x, self.runs.starts) / self.runs.lengths[:, None]
        self.gaps = x - self.means[self.runs.owner]

    def _start(self, between_sd: float | None) -> None:
        """The priors, and a rough start with the steps that matter."""
        rows, owner, width = self.rows, self.study[self.runs.owner], len(self.basis)
        if self.family.normal_on == "sqrt":
            rows = Observed(np.where(rows.low < 0, rows.low, np.sqrt(rows.low)), np.sqrt(rows.high), rows.size)
        events, sizes = (np.bincount(owner, self.count * each, self.studies) for each in (rows.low, rows.size))
        self.is_extreme = ((events == 0) | ((events == sizes) & (self.link == "logit"))) & self.family.is_counted
        rates = Distinct(rows.low / rows.size, rows.high / rows.size, self.count * rows.size, owner, floats(sizes))
        centre, sd = rates.centre_and_scatter()
        if self.family.is_counted:
            centre = (events + 0.5) / (sizes + (self.link == "logit"))
        starts, steps = self.family.guess(centre, np.where(sd > 0, sd, np.abs(centre) + (centre == 0)))
        is_measured = not (self.family.is_counted or getattr(self.family, "of_lifetimes", False))
        scale = np.ones(self.studies)
        if is_measured:
            points = middles(*map(LINKS[self.link].apply, rows[:2]))
            points = np.where(np.isfinite(points), points, starts[0][owner])
            into = Pooling(len(points), self.runs.owner, len(self.runs))
            scale = measurement_scale(Moments(self.count, points, floats(0)).pooled(into), self.study, self.studies)
            scale = np.where(scale > 0, scale, steps[0])
        self.prior = SpreadPrior(scale if between_sd is None else np.full(self.studies, between_sd), is_measured)
        level = np.average(self.means, axis=0, weights=self.runs.lengths)[:, None] * starts[0]
        self.start = np.vstack([np.log(np.minimum(scale, 3 * self.prior.scale)), level, starts[1:]])
        self.reach = 2 * np.vstack([np.ones(self.studies), np.tile(steps[0], (width, 1)), steps[1:]])

    def _merge_equal_groups(self) -> None:
        kept, merged = equal_rows([self.count, *self.rows, self.study])
        self.levels = np.where(self.levels < 0, self.levels, merged[np.maximum(self.levels, 0)])
        self.rows, self.count = self.rows.at(kept), self.count[kept]
        self.study, self.means = self.study[kept], self.means[kept]
        self.runs, self.copies = RaggedIndex(np.ones(len(kept), dtype=np.intp)), floats(np.bincount(merged))

    def own_groups(self, targets: Targets) -> Index:
        return np.asarray(self.levels[targets.groups[0]])

    def _blocks(self, theta: Array, columns: Index, groups: Index, extra: Array | None = None) -> Iterator[Block]:
        """`columns` has each of these groups' place on the last axis of theta. `extra` is as in `effects`."""
        passed, width = np.cumsum(self.runs.lengths[groups]), len(self.basis)
        cuts = [0, *(np.flatnonzero(np.diff((passed - 1) // CELLS)) + 1), len(groups)]
        for places in map(slice, cuts, cuts[1:]) if len(groups) else ():
            some, column = groups[places], columns[places]
            runs, index = self.runs.gathered(some)
            rows, count = self.rows.at(index[None, None]), self.count[index]
            kernel = self.family.kernel(rows, None) or Kernel(self.family, rows, None)
            for nodes in blocks(theta.shape[1], max(1, CELLS // len(index))):
                own = theta[:, nodes] if theta.shape[-1] == 1 else theta[:, nodes][..., column]
                by_row = own if theta.shape[-1] == 1 else own[..., runs.owner]
                centre = _linear(own[1 : 1 + width], self.means[some])
                first = centre[:, runs.owner] if len(index) > len(some) else centre
                first = first if self.gaps is None else first + _linear(by_row[1 : 1 + width], self.gaps[index])
                parameters = [first, *by_row[1 + width :, None]]
                weights = None if np.all(count == 1) else count
                sd = np.exp(own[0]) if extra is None else np.sqrt(np.exp(2 * own[0]) + extra[some])
                yield Block(nodes, places, some, kernel, runs, weights, centre, sd, parameters)

    def _mode(self, block: Block, most_steps: int = 6) -> Pair:
        """The search starts where a normal likelihood, with the group's last known slope and curvature, would end."""
        precision = self.precision[block.groups]
        variance = 1 / (precision + block.sd**-2)
        start = (self.pull[block.groups] - precision * block.centre) * variance
        return conditional_mode(block.log_density, start, np.sqrt(variance), 1.5 * block.sd, most_steps)

    def _members(self, which: Index) -> tuple[Index, Index]:
        """The groups of these live studies: their studies' places in `which`, and themselves."""
        columns = np.full(self.studies, -1)
        columns[self.live[which]] = np.arange(len(which))
        groups = np.flatnonzero(columns[self.study] >= 0)
        return columns[self.study[groups]], groups

    def _linearise(self, centre: Array) -> None:
        self.linear_at = centre
        for block in self._blocks(centre[:, None], *self._members(np.arange(len(self.live)))):
            mode, sd = self._mode(block, 50)
            precision = np.maximum(sd**-2 - block.sd**-2, 0)
            self.precision[block.groups] = precision[0]
            self.pull[block.groups] = (precision * (block.centre + mode) + mode / block.sd**2)[0]

    def _least_order(self, centre: Array, far: Array) -> int | None:
        """Of a rule whose error, summed over all groups, hardly differs between a likely node and one with a high sd.

        None if the densities are too rough for any such rule.
        """
        (columns, groups), nodes = self._members(np.arange(len(self.live))), np.stack([centre, far], axis=1)
        some = slice(None, None, 1 + len(groups) // MOST_CHECKED)
        tried = [(block, *self._mode(block)) for block in self._blocks(nodes, columns[some], groups[some])]
        shares = self.copies[groups[some]] * self.group_counts[self.live].max() / self.copies[groups[some]].sum()

        def integrals(order: int | None) -> Array:
            found = np.empty((2, len(shares)))
            for block, mode, sd in tried:
                found[block.nodes, block.places] = _log_integrals(block, mode, sd, order)
            return found

        best = integrals(ORDERS[-1])
        if not np.mean(np.abs(best - integrals(None))[0]) < ROUGH:
            return None
        allowed = np.clip(MOST_ERROR * shares.sum() / 1000, MOST_ERROR / 20, MOST_ERROR)
        errors = (np.diff(integrals(order) - best, axis=0)[0] * shares for order in ORDERS)
        return next(order for order, each in zip(ORDERS, errors, strict=True) if np.abs(each).sum() < allowed)

    def _log_likelihood(self, theta: Array, which: Index) -> Array:
        (columns, groups), total = self._members(which), np.zeros(theta.shape[1:])
        gaps = np.abs(theta - self.linear_at[:, None, which]) / self.reach[:, None, self.live[which]]
        most_steps = 0 if len(theta) == 2 and gaps.max() < NEAR else 6
        for block in self._blocks(theta, columns, groups):
            terms = (
                np.fmax(_log_integrals(block, *self._mode(block, most_steps), self.order) - LOG_ROOT_TWO_PI, -np.inf)
                * self.copies[block.groups]
            )
            column = columns[block.places]
            starts = np.flatnonzero(np.diff(column, prepend=-1))
            np.add.at(total[block.nodes].T, column[starts], np.add.reduceat(terms, starts, axis=1).T)
        return total

    def _log_prior(self, theta: Array, which: Index) -> Array:
        studies, width = self.live[which], len(self.basis)
        own, slopes = [theta[1], *theta[1 + width :]], theta[1 + self.has_intercept : 1 + width]
        found = self.prior.log_density(theta[0], studies) + self.family.log_prior_of_rest(own)
        if self.has_intercept:
            vague = -((theta[1] / LOG_ODDS_SD) ** 2) / 2 * (self.link == "logit")
            found = found + np.where(self.is_extreme[studies], self.family.log_prior_of_first(own), vague)
            found = found - np.sum((slopes / SLOPE_SD) ** 2, axis=0) / 2 * (self.link != "identity")
        return floats(found)

    def _noise(self, log_sd: Array) -> Array:
        """The sampling variance of a typical group, among those that say most about the sd."""
        columns, groups = self._members(np.arange(len(self.live)))
        precision = self.precision[groups]
        weights = self.copies[groups] * precision / (1 + precision * np.exp(2 * log_sd[columns])) ** 2
        return floats(np.bincount(columns, weights) / np.bincount(columns, weights * precision))

    def _by_scoring(self, centre: Array) -> Array:
        """The common value and the sd as if each group's likelihood were normal, which is a good start for many."""
        (columns, groups), centre = self._members(np.arange(len(self.live))), centre.copy()
        precision, pull, copies = self.precision[groups], self.pull[groups], self.copies[groups]
        for _ in range(5):
            variance = np.exp(2 * centre[0])
            damping = 1 / (1 + precision * variance[columns])
            weight = precision * damping
            centre[1] = np.bincount(columns, copies * pull * damping) / np.bincount(columns, copies * weight)
            surplus = ((pull - precision * centre[1, columns]) * damping) ** 2 - weight
            step = (np.bincount(columns, copies * surplus) + 1 / variance) / np.bincount(columns, copies * weight**2)
            centre[0] += np.log(np.clip(1 + step / variance, 0.25, 4)) / 2
        return centre

    def solved(self) -> "GeneralHierarchy":
        self.live = np.flatnonzero(~any_of(self.problems.values()))
        if not len(self.live):
            return self
        self.precision, self.pull = np.zeros((2, len(self.runs)))
        centre, reach, counts = self.start[:, self.live], self.reach[:, self.live], self.group_counts[self.live]
        are_many = counts.min() >= MANY_GROUPS
        self._linearise(centre)
        rise = np.eye(len(centre), 1) * np.minimum(4 / np.sqrt(counts), 1)  # to a log sd that is unlikely to be passed
        for _ in range(2 if are_many and len(centre) == 2 and not self.is_extreme.any() else 0):
            scored = self._by_scoring(centre)
            centre = np.where(np.abs(scored - centre) < 3 * reach, scored, centre)
            self._linearise(centre)
        at = Proposal.around(centre, reach / 2 / np.sqrt(counts))
        self.order = self._least_order(centre, checked := centre + rise)
        for step in range(MOST_NEWTON_STEPS):
            at, is_there = newton_step(partial(self._log_posterior, self._log_likelihood), at, reach)
            if step or not is_there:
                self._linearise(at.centre)
            if is_there:
                break
        if np.abs(at.centre - centre).max() > 0.2:
            self.order = self._least_order(at.centre, checked := at.centre + rise)
        while True:
            self.shared, is_sound = self._nodes(at, are_many)
            far = self.shared.far_node()
            if self.order is None or (is_sound.all() and np.all(far[0] < checked[0])):
                break
            needed = self._least_order(at.centre, far)
            if needed is not None and not is_sound.any():  # a rule's errors far out may have made a false peak
                needed = max(needed, ORDERS[-2])
            if needed is not None and needed <= self.order:
                break
            self.order = needed
        self.settle(is_sound)
        return self

    def _log_posterior(self, log_likelihood: LogDensity, theta: Array, which: Index) -> Array:
        return floats(log_likelihood(theta, which) + self._log_prior(theta, which))

    def _nodes(self, mode: Proposal, are_many: bool) -> tuple[Shared, Mask]:
        noise, polynomial = self._noise(mode.centre[0]), None
        size = 2 ** int(np.clip(np.log2(2**20 / len(self.count)), 9 if self.studies > 1 else 10, 13))
        if are_many and len(self.count) > MANY_ROWS:
            polynomial = polynomial_likelihood(self._log_likelihood, mode, noise)
        if polynomial is not None:
            size = 2 ** (10 if self.studies > 16 else 11 if len(mode.centre) == 2 else 13)
        return along_the_ridge(partial(self._log_posterior, polynomial or self._log_likelihood), mode, noise, size)

    @cached_property
    def is_settled(self) -> bool:
        return self.gaps is None and bool(np.delete(self.shared.sds(), 1, axis=0).max() < SETTLED)

    def nodes_for(self, targets: int) -> Shared:
        """Groups with many rows are tabulated at fewer nodes."""
        rows = targets * len(self.count) / len(self.runs)
        return super().nodes_for(targets).condensed(len(self.shared.weights) if rows < 32 * len(self.live) else 512)

    def _find_strays(self, shared: Shared, groups: Index) -> Strays | None:
        study, precision = self.study[groups], self.precision[groups, None]
        log_sd, *others = (self.by_target(each, study) for each in shared.theta)
        pull = self.pull[groups, None] - precision * _at_rows(others, self.means[groups])
        sites = Sites(pull, precision, np.exp(2 * log_sd), self.by_target(shared.weights, study))

        def log_evidence(some: Index, extra: Array) -> Array:
            found, extras = np.empty((len(shared.weights), len(some))), np.zeros(len(self.study))
            extras[groups] = extra
            for block in self._blocks(shared.theta, self.place[study[some]], groups[some], extras):
                found[block.nodes, block.places] = _log_integrals(block, *self._mode(block, 50), self.order and 10)
            return found.T

        widest = np.inf if self.prior.is_cauchy else WIDEST_STRAY
        return find_strays(sites, study, self.copies[groups], widest, log_evidence)

    def effects(
        self, targets: Targets, shared: Shared, extra: Array | None = None, *, jointly: bool = False
    ) -> TabledEffects:
        codes, width = self.own_groups(targets), len(self.basis)
        column = self.place[targets.study]
        is_tabled = codes >= NEW
        keys, entries = np.unique(
            np.where(codes >= 0, codes, -2 - np.where(is_tabled, column, -1)), return_inverse=True
        )
        table, first = np.zeros((len(keys), len(shared.weights), len(SCORES))), int(np.sum(keys < 0))
        unseen = keys[keys < -1]
        table[: len(unseen)] = np.exp(shared.theta[0].T[-2 - unseen])[..., None] * SCORES
        for block in self._blocks(shared.theta, self.place[self.study[keys[first:]]], keys[first:], extra):
            mode = self._mode(block, 6 if extra is None else 50)
            table[first:][block.places, block.nodes] = EffectTable(block.log_density, *mode).quantiles()
        log_sd, *others = (self.by_target(each, targets.study) for each in shared.theta)
        x = np.ones((len(codes), 1)) if targets.x is None else targets.x @ self.basis
        centre, weights = _at_rows(others, x), self.by_target(shared.weights, targets.study)
        return TabledEffects(weights, shared.scores, tuple(others[width:]), (log_sd,), centre, table, entries)


def _log_integrals(block: Block, mode: Array, sd: Array, order: int | None) -> Array:
    """By the Gauss-Hermite rule of this order, or with None from a table."""
    if order is None:
        return floats(EffectTable(block.log_density, mode, sd).log_integral() - np.log(block.sd))
    return floats(hermite_integral(block.log_density, mode, sd, order) - np.log(block.sd))


def _at_rows(coefficients: list[Array], x: Array) -> Array:
    """Rows × nodes, from coefficients that are each so."""
    return floats(sum(column[:, None] * each for column, each in zip(x.T, coefficients, strict=False)))


def _linear(coefficients: Array, x: Array) -> Array:
    """Nodes × rows, from coefficients × nodes × (rows or 1)."""
    if coefficients.shape[-1] == 1:
        return floats(coefficients[..., 0].T @ x.T)
    return floats(np.einsum("pkr,rp->kr", coefficients, x))


def _rows_of(family: Parametric, entries: Any) -> tuple[Observed, Array, Index]:
    """Rows with the entries' likelihood, how often each counts, and the entry of each."""
    if family.is_counted and not isinstance(entries, Distinct):
        kept = np.flatnonzero(entries.exposure > 0)
        return Observed(entries.events, entries.events, entries.exposure).at(kept), np.ones(len(kept)), kept
    rows = as_distinct(entries)
    kept = np.flatnonzero(rows.count > 0)
    return Observed.of_summary(rows).at(kept), rows.count[kept], rows.owner[kept]
