"""The test of coordination: does an animal poke more readily when a poke would be correct?

Each poke is matched with control moments that lie equally long after the same kind of shared event. A conditional
logistic regression then compares the poke with its controls, which is a nested case-control fit of its hazard.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from coop_analysis.segments import Array

TICKS = 1000
"""Times are rounded to this many ticks in a second or step, so that equal delays are exactly equal."""
NEIGHBOURS = 10
"""How many stretches of the same kind, on either side of a poke, may supply its controls."""
CONTROLS = 4
MOST_POKES_COUNTED = 3
HISTORY_KNOTS = np.arange(7)
"""Knots at 1, 2, 4, ... 64 windows, as powers of two."""
CUE_PERCENTILES = (0, 5, 15, 30, 50, 70, 85, 95, 100)
PRIOR_VARIANCE = 4
"""The penalty on the coefficients is that of a normal prior with this variance."""
SETS_AT_ONCE = 20_000
SETS_IN_A_BLOCK = 10
MOST_BLOCKS = 30
NEVER = 2**60
"""A time, in ticks, that lies beyond any session."""

CORRECT, MISSED, CUE = 0, 1, 3
"""The kinds of stretch. A miss adds the number of the animal that missed, and a cue that of its type."""
HIT = 0
"""The column of the design matrix that says whether a poke at that moment would be correct."""
MODELS = ((1, 2), ())
"""The columns of the design that each model leaves out. Only the second has those that absorb shared bouts."""
Cues = Mapping[str, Array]  # The times of each type of cue.


class Scored(NamedTuple):
    """One session's sorted events, with its trials as `score_trials` gives them."""

    pokes: tuple[Array, Array]
    cues: Cues
    trial_ends: Array
    correct: Array
    opener: Array


class Moments(NamedTuple):
    """One animal's matched sets. Each array is indexed [set, moment], and the first moment is the poke."""

    present: Array
    """Whether the moment exists, since a set may have fewer than four controls."""
    wait: Array
    """The time until the partner's next poke, or 0 while the partner's window is open."""
    since_poke: Array
    since_correct: Array
    since_cue: Array
    """This has a third axis, for the types of cue."""


class Fit(NamedTuple):
    """A fitted regression, with its penalised log-likelihood and its information matrix (the negative Hessian)."""

    coefficients: Array
    log_likelihood: float
    information: Array


def coordination(sessions: Sequence[Scored], window: float) -> tuple[float, float, float, float] | None:
    """Tests whether two animals' timing depends on each other, beyond their trials' outcomes and their cues.

    The matched sets of the pair's `sessions` are pooled. The result is the hazard ratio, the ends of its 95% interval
    and its one-sided p under the less favourable of two models, or None if no poke has a control.
    """
    window = round(window * TICKS)
    cue_types = sorted({name for session in sessions for name in session.cues})
    by_animal = []
    for animal in (0, 1):
        by_session = [matched_sets(session, animal, window, cue_types) for session in sessions]
        by_animal.append(Moments(*map(np.concatenate, zip(*by_session, strict=True))))
    if not any(len(moments.present) for moments in by_animal):
        return None
    # The two animals share their coincidences, so their evidence is averaged and not added.
    models = np.mean([_both_models(moments, window) for moments in by_animal], axis=0)
    z, log_ratio, error = models[models[:, 0].argmin()]
    reach = special.ndtri(0.975) * error
    ratio, low, high = np.exp([log_ratio, log_ratio - reach, log_ratio + reach]).tolist()
    return ratio, low, high, float(special.ndtr(-z))


def blockwise_log2_ratio(session: Scored, window: float) -> float | None:
    """Returns a log2 hazard ratio by which sessions with few and with many events can be compared.

    The penalty draws a fit towards 0, and the more so the fewer sets it has. So this is the mean of fits that each
    have ten consecutive sets, under the less favourable model. It is None if an animal has fewer.
    """
    window = round(window * TICKS)
    by_animal = []
    for animal in (0, 1):
        moments = matched_sets(session, animal, window, sorted(session.cues))
        differences, present = design(moments, window), moments.present[:, 1:]
        if len(present) < SETS_IN_A_BLOCK:
            return None
        count = min(round(len(present) / SETS_IN_A_BLOCK), MOST_BLOCKS)
        starts = np.linspace(0, len(present) - SETS_IN_A_BLOCK, count, dtype=int)
        log_ratios = [
            [fit(differences[block], present[block], left_out).coefficients[HIT] for left_out in MODELS]
            for block in np.add.outer(starts, np.arange(SETS_IN_A_BLOCK))
        ]
        by_animal.append(np.mean(log_ratios, axis=0))
    return float(np.mean(by_animal, axis=0).min() / np.log(2))


def matched_sets(session: Scored, animal: int, window: int, cue_types: Sequence[str] = ()) -> Moments:
    """Returns each of the animal's pokes that has a control moment, with its controls. Times are in ticks."""
    pokes = np.unique(_ticks(session.pokes[animal]))
    partner = _ticks(session.pokes[1 - animal])
    cues = [_ticks(session.cues.get(name, np.zeros(0))) for name in cue_types]
    trial_ends = _ticks(session.trial_ends)
    rewards = trial_ends[session.correct]

    cue_times = np.unique(np.concatenate([np.zeros(0, int), *cues]))
    # Cues that come together are a type of their own.
    sounding = [np.isin(cue_times, cue) for cue in cues or [cue_times]]
    _, types = np.unique(sounding, axis=1, return_inverse=True)
    cuts = np.r_[trial_ends, cue_times]
    kinds = np.r_[np.where(session.correct, CORRECT, MISSED + session.opener), CUE + types.ravel()]
    order = np.argsort(cuts, kind="stable")
    # Of cuts at one time the last counts, since the others begin empty stretches.
    order = order[np.diff(cuts[order], append=NEVER) > 0]
    cuts = cuts[order]
    times, present = _match(pokes, rewards, cuts, kinds[order])

    since_poke = times - _last_before(pokes, times)
    present &= since_poke > window
    kept = present[:, 0] & present[:, 1:].any(axis=1)
    times = times[kept]

    partner_poke = _last_before(partner, times)
    is_open = (partner_poke > _last_before(cuts, times)) & (times - partner_poke <= window)
    next_partner_poke = np.r_[partner, NEVER][np.searchsorted(partner, times)]
    since_cue = np.empty((*times.shape, len(cues)), int)
    for place, cue in enumerate(cues):
        since_cue[..., place] = times - _last_before(cue, times)
    return Moments(
        present=present[kept],
        wait=np.where(is_open, 0, next_partner_poke - times),
        since_poke=since_poke[kept],
        since_correct=times - _last_before(rewards, times),
        since_cue=since_cue,
    )


def _match(pokes: Array, rewards: Array, cuts: Array, kinds: Array) -> tuple[Array, Array]:
    """Returns the times of each poke and of its controls, indexed [poke, moment], and which of these exist.

    The `cuts` are the times of shared events, of these `kinds`. A stretch runs from just after one cut up to and
    including the next. A control lies as far into a nearby stretch of the same kind as the poke does into its stretch.
    """

    def pokes_since_reward(times: Array) -> Array:
        before_reward = np.searchsorted(pokes, _last_before(rewards, times), "right")
        return np.asarray(np.minimum(np.searchsorted(pokes, times) - before_reward, MOST_POKES_COUNTED))

    cases = pokes[np.searchsorted(cuts, pokes) > 0]
    stretch = np.searchsorted(cuts, cases) - 1
    delay = cases - cuts[stretch]
    count = pokes_since_reward(cases)
    lengths = np.diff(cuts, append=cuts[-1:])
    by_kind = np.argsort(kinds, kind="stable")
    place = np.argsort(by_kind)[stretch]

    times = np.repeat(cases[:, None], 1 + CONTROLS, axis=1)
    filled = np.ones(len(cases), int)
    for step in (sign * distance for distance in range(1, NEIGHBOURS + 1) for sign in (-1, 1)):
        sets = np.flatnonzero((filled <= CONTROLS) & (place + step >= 0) & (place + step < len(cuts)))
        other = by_kind[place[sets] + step]
        controls = cuts[other] + delay[sets]
        fits = (kinds[other] == kinds[stretch[sets]]) & (lengths[other] >= delay[sets])
        fits &= pokes_since_reward(controls) == count[sets]
        sets = sets[fits]
        times[sets, filled[sets]] = controls[fits]
        filled[sets] += 1
    return times, np.arange(1 + CONTROLS) < filled[:, None]


def design(moments: Moments, window: int) -> Array:
    """Returns each control's predictors minus those of its poke, indexed [set, control, predictor]."""
    scale = window or TICKS  # a game may ask for pokes in the very same step
    wait = moments.wait
    columns: list[Array] = [wait <= window, wait <= 3 * scale, np.exp(-wait / (16 * scale))]
    history = (moments.since_poke, moments.since_correct)
    smooth = [(np.log2(since / scale), HISTORY_KNOTS) for since in history]
    since_any_cue = moments.since_cue[:, 0].min(axis=1, initial=NEVER)
    for since in np.moveaxis(moments.since_cue, -1, 0):
        delays = since[:, 0]
        cued = delays < NEVER / 2
        # The pokes that follow this type directly get knots of their own, or other types would thin them out.
        groups = [group for group in (delays[cued], delays[cued & (delays == since_any_cue)]) if len(group)]
        if groups:
            knots = np.array([np.percentile(group, CUE_PERCENTILES) for group in groups])
            smooth.append((since, np.unique(np.c_[knots[:, 0] - scale, knots, knots[:, -1] + scale])))
    count = len(columns) + sum(len(knots) for _, knots in smooth)
    bases = (np.interp(values, knots, peak) for values, knots in smooth for peak in np.eye(len(knots)))
    differences = np.empty((len(wait), CONTROLS, count), np.float32)
    for index, column in enumerate(map(np.asarray, itertools.chain(columns, bases))):
        differences[..., index] = np.subtract(column[:, 1:], column[:, :1], dtype=float)
    return differences


def fit(differences: Array, present: Array, left_out: Sequence[int], start: Array | None = None) -> Fit:
    """Fits a penalised conditional logistic regression by Newton's method, from the coefficients `start`.

    `differences[set, control, predictor]` is each control minus its case, and `present[set, control]` marks those
    that exist. The coefficients `left_out` stay 0. Statsmodels' `ConditionalLogit` would take seconds a session.
    """
    free = ~np.isin(np.arange(differences.shape[-1]), left_out)
    coefficients = np.zeros(len(free)) if start is None else start * free
    best = -np.inf
    step = np.zeros(len(free))
    while True:
        log_likelihood, gradient, information = _likelihood(differences, present, coefficients + step)
        if not log_likelihood >= best:  # also where the odds overflow
            step /= 2
            continue
        best = log_likelihood
        coefficients = coefficients + step
        information = information[np.ix_(free, free)]
        step[free] = np.linalg.solve(information, gradient[free])
        if step @ gradient < 1e-10 * (1 - best):
            return Fit(coefficients, best, information)


def _likelihood(differences: Array, present: Array, coefficients: Array) -> tuple[float, Array, Array]:
    """Returns the conditional logistic regression's penalised log-likelihood, its gradient and its negative Hessian."""
    total = -coefficients @ coefficients / (2 * PRIOR_VARIANCE)
    gradient = -coefficients / PRIOR_VARIANCE
    information = np.eye(len(coefficients)) / PRIOR_VARIANCE
    for first in range(0, len(differences), SETS_AT_ONCE):
        sets = slice(first, first + SETS_AT_ONCE)
        block = differences[sets].astype(float)
        controls = block.reshape(-1, len(coefficients))
        odds = np.exp(controls @ coefficients).reshape(-1, CONTROLS) * present[sets]
        sums = 1 + odds.sum(axis=1, keepdims=True)
        weighted = block * (odds / sums)[..., None]
        means = weighted.sum(axis=1)
        total -= np.log(sums).sum()
        gradient -= means.sum(axis=0)
        information += weighted.reshape(controls.shape).T @ controls - means.T @ means
    return float(total), gradient, information


def _both_models(moments: Moments, window: int) -> list[tuple[float, float, float]]:
    """Returns for each model the z, coefficient and standard error of the predictor `HIT`.

    Shared rests fool the first model, and misses that the rig signals fool the second.
    """
    differences = design(moments, window)
    present = moments.present[:, 1:]
    results = []
    start = None
    for left_out in MODELS:
        without = fit(differences, present, [HIT, *left_out], start)
        full = fit(differences, present, left_out, without.coefficients)
        start = without.coefficients
        log_ratio = full.coefficients[HIT]
        z = np.sign(log_ratio) * np.sqrt(2 * (full.log_likelihood - without.log_likelihood))
        results.append((z, log_ratio, np.sqrt(np.linalg.inv(full.information)[HIT, HIT])))
    return results


def _ticks(times: Array) -> Array:
    return np.asarray(np.round(times * TICKS), np.int64)


def _last_before(events: Array, times: Array) -> Array:
    """Returns the last of the sorted `events` before each of the `times`, or `-NEVER` where there is none."""
    return np.asarray(np.r_[-NEVER, events][np.searchsorted(events, times)])
