"""Evolutionary dynamics from a table of payoffs: fixation, the stationary distribution and the replicator equation.

Chances are held as logarithms, since strong selection makes them smaller than the smallest float.
"""

import functools
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, special, stats

from coop_analysis.errors import DataError

Process = Literal["fermi", "moran"]
MAX_POPULATION = 1_000_000
MAX_TERMS = 2_000_000_000
"""The limit on the population times the square of the number of strategies, which sets the time."""
MAX_CHANCES = 50_000_000
"""The limit on the population times the size of a group, which sets the memory."""
TERMS_AT_ONCE = 50_000
"""Pairs of strategies are taken in blocks of about this many states, which fit the processor's cache."""
NEGLIGIBLE = -100
"""A term with a lower logarithm adds nothing to 1, and is rounded up to this because underflow is slow."""
MAX_SPAN = 100_000
"""The limit on the replicator's time, in units of one over the range of the payoffs."""


def fixation_probability(
    payoffs: ArrayLike,
    mutant: int,
    resident: int,
    population: int = 100,
    selection: float = 0.1,
    process: Process = "fermi",
) -> float:
    """Returns the chance that a single mutant takes over a well-mixed population of residents.

    Args:
        payoffs: `payoffs[i][j]` is what strategy i gets against j. For groups of n players, `payoffs[i][j][k]` is
            what i gets if k of the n - 1 others play i and the rest play j. Groups are drawn without replacement.
        mutant: The index of the mutant's strategy.
        resident: The index of the residents' strategy.
        population: The number of players. Nobody plays itself.
        selection: The strength of selection, where 0 is neutral drift.
        process: With "fermi", a player copies another with the chance 1 / (1 + exp(-selection * difference in
            payoff)). With "moran", players reproduce in proportion to 1 - selection + selection * payoff.

    Example:
        >>> round(fixation_probability([[3, 1], [1, 2]], 0, 1, population=4, selection=1, process="moran"), 5)
        0.21875
    """
    table = _checked_table(payoffs)
    pair = [_whole("mutant", mutant, 0, len(table) - 1), _whole("resident", resident, 0, len(table) - 1)]
    return float(np.exp(log_fixation(table[np.ix_(pair, pair)], population, [selection], process)[0, 0, 1]))


def stationary_distribution(
    payoffs: ArrayLike, population: int = 100, selection: float = 0.1, process: Process = "fermi"
) -> np.ndarray:
    """Returns the share of time for which each strategy holds the population, if mutations are rare.

    With the Fermi process this is single-population alpha-rank, and `selection` is its alpha.

    Args:
        payoffs: A matrix, or a table for groups, as in `fixation_probability`.
        population: The number of players.
        selection: The strength of selection.
        process: "fermi" or "moran".

    Example:
        >>> stationary_distribution([[2, -1], [3, 0]], population=10, selection=0.5).round(4).tolist()
        [0.0025, 0.9975]
    """
    fixation = log_fixation(_checked_table(payoffs), population, [selection], process)
    return np.asarray(np.exp(log_stationary(fixation))[0])


def replicator(payoffs: ArrayLike, start: ArrayLike, times: ArrayLike) -> np.ndarray:
    """Returns the strategies' shares of an infinite population under the replicator equation, by [time, strategy].

    Args:
        payoffs: `payoffs[i][j]` is what strategy i gets against j.
        start: Each strategy's share at the first of the times. The shares add up to 1.
        times: The times at which to give the shares, in rising order.

    Example:
        >>> replicator([[2, -1], [3, 0]], [0.5, 0.5], [0, 1]).round(3).tolist()
        [[0.5, 0.5], [0.269, 0.731]]
    """
    table = _checked_table(payoffs)
    if np.ndim(payoffs) != 2:
        raise DataError("the replicator equation takes a square matrix of payoffs, for two players")
    matrix = table[..., 0] - table[..., 0].mean()
    start, times = _numbers("start", start), _numbers("times", times)
    if start.shape != (len(matrix),) or start.min() < 0 or not np.isclose(start.sum(), 1):
        raise DataError(f"start must be {len(matrix)} shares that are not negative and add up to 1")
    if times.ndim != 1 or not len(times) or (np.diff(times) <= 0).any():
        raise DataError("times must be a list of rising numbers")
    if np.ptp(times) * np.ptp(matrix) > MAX_SPAN:
        raise DataError(f"with these payoffs, the times may span at most {MAX_SPAN / np.ptp(matrix):.3g}")
    return orbits(lambda shares: matrix @ shares, start, times)


def orbits(
    fitness: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    times: np.ndarray,
    tolerance: float = 1e-10,
) -> np.ndarray:
    """Solves the replicator equation from `start[..., strategy]`, and returns shares by [time, ..., strategy].

    `fitness` maps shares to each strategy's mean payoff. The logarithms are integrated, so no share turns negative.
    """
    if len(times) == 1:
        return start[None]
    with np.errstate(divide="ignore"):
        log_start = np.log(start)

    def growth(_: float, grown: np.ndarray) -> np.ndarray:
        shares = special.softmax(log_start + grown.reshape(start.shape), axis=-1)
        payoffs = fitness(shares)
        return np.ravel(payoffs - (shares * payoffs).sum(axis=-1, keepdims=True))

    solution = integrate.solve_ivp(
        growth, times[[0, -1]], np.zeros(start.size), "DOP853", times, rtol=tolerance, atol=tolerance
    )
    return np.asarray(special.softmax(log_start + solution.y.T.reshape(-1, *start.shape), axis=-1))


def largest_population(strategies: int, seats: int) -> int:
    """Returns the largest population for which fixation probabilities are computed."""
    return min(MAX_POPULATION, MAX_TERMS // strategies**2, MAX_CHANCES // seats)


def log_fixation(
    table: np.ndarray, population: int, selections: ArrayLike, process: Process = "fermi"
) -> np.ndarray:
    """Returns the logarithms of the fixation probabilities, by [selection, mutant, resident].

    `table` holds the payoffs by [strategy, other strategy, number of the other players who share the first].
    """
    strategies, _, seats = table.shape
    population = _whole("population", population, seats, MAX_POPULATION)
    if population > (most := largest_population(strategies, seats)):
        raise DataError(
            f"with {strategies} strategies in {seats} seats, the population may be at most {most:,}"
        )
    strengths = _numbers("selection", selections)
    if strengths.min() < 0:
        raise DataError("selection must not be negative")
    if process not in ("fermi", "moran"):
        raise DataError(f'process must be "fermi" or "moran", not {process!r}')
    fixation = np.full((len(strengths), strategies, strategies), -np.log(population))
    chances = _group_chances(population, seats)
    pairs = np.array(np.triu_indices(strategies, 1))
    at_once = max(TERMS_AT_ONCE // population, 1)
    for start in range(0, pairs.shape[1], at_once):
        first, second = pairs[:, start : start + at_once]
        # The last axis runs from one player of the first strategy to all but one.
        mutants, residents = table[first, second] @ chances, (table[second, first] @ chances)[:, ::-1]
        if process == "fermi":
            both_ways = _log_absorption(residents - mutants, strengths)
        else:
            ratios = (_moran_log_ratios(mutants, residents, strength) for strength in strengths)
            both_ways = np.concatenate([_log_absorption(each, np.ones(1)) for each in ratios], axis=1)
        fixation[:, first, second], fixation[:, second, first] = both_ways
    return fixation


def _moran_log_ratios(mutants: np.ndarray, residents: np.ndarray, strength: float) -> np.ndarray:
    """Returns the logarithm of the residents' fitness over the mutants', given their payoffs."""
    fitness = 1 - strength + strength * np.array([residents, mutants])
    if fitness.min() <= 0:
        raise DataError(
            "the Moran process needs 1 - selection + selection * payoff to be positive. "
            'Lower the selection, or use process="fermi"'
        )
    return np.asarray(np.log(fitness[0] / fitness[1]))


def _log_absorption(log_ratios: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Returns the logarithms of the chances that birth-death chains cross from one end to the other.

    `scale * log_ratios[chain, state]` is the logarithm of a step down's chance over a step up's. The result is
    indexed [(from the bottom, from the top), scale, chain]. Both ways have the same sum, up to its last term.
    """
    heights = np.zeros((len(log_ratios), log_ratios.shape[1] + 1))
    np.cumsum(log_ratios, axis=1, out=heights[:, 1:])
    peaks = heights.max(axis=1)
    heights -= peaks[:, None]
    terms = np.empty_like(heights)
    sums = np.empty((len(scales), len(heights)))
    for index, scale in enumerate(scales):
        np.maximum(np.multiply(heights, scale, out=terms), NEGLIGIBLE, out=terms)
        sums[index] = np.exp(terms, out=terms).sum(axis=1)
    return np.asarray(scales[:, None] * heights.T[[0, -1], None] - np.log(sums))


def log_stationary(fixation: np.ndarray) -> np.ndarray:
    """Returns the logarithms of the stationary shares, from those of fixation by [..., mutant, resident].

    Grassmann, Taksar and Heyman's elimination never subtracts, so it stays exact where an eigenvector does not.
    """
    rates = np.moveaxis(fixation, (-1, -2), (0, 1)).copy()  # by [resident, mutant, ...], for long inner loops
    count = len(rates)
    for last in range(count - 1, 0, -1):
        rates[:last, last] -= special.logsumexp(rates[last, :last], axis=0)
        for resident in range(last):
            _add_logs(rates[resident, :last], rates[resident, last] + rates[last, :last])
    shares = np.zeros(rates.shape[1:])
    for last in range(1, count):
        shares[last] = special.logsumexp(shares[:last] + rates[:last, last], axis=0)
    return np.asarray(special.log_softmax(np.moveaxis(shares, 0, -1), axis=-1))


def _add_logs(total: np.ndarray, more: np.ndarray) -> None:
    """Does `np.logaddexp(total, more, out=total)`, but with those of NumPy's loops that are vectorised."""
    gaps = np.maximum(-np.abs(total - more), NEGLIGIBLE)
    np.maximum(total, more, out=total)
    total += np.log(1 + np.exp(gaps))


@functools.lru_cache(1)
def _group_chances(population: int, seats: int) -> np.ndarray:
    """Returns the chance that k of a player's group share its strategy, by [k, all the others who share it]."""
    alike = np.arange(population - 1)
    log_chances = stats.hypergeom.logpmf(np.arange(seats)[:, None], population - 1, alike, seats - 1)
    return np.asarray(special.softmax(log_chances, axis=0))


def _checked_table(payoffs: ArrayLike) -> np.ndarray:
    """Returns payoffs in the form for groups, of which a matrix is the case of two players."""
    table = _numbers("payoffs", payoffs)
    if table.ndim not in (2, 3) or not table.size or len(table) != table.shape[1] or table.shape[2:] == (1,):
        raise DataError(
            f"payoffs must have the shape (n, n), or (n, n, players) for groups, not {table.shape}"
        )
    return table if table.ndim == 3 else as_groups(table)


def as_groups(matrix: np.ndarray) -> np.ndarray:
    """Returns `matrix[..., i, j]` with a last axis for whether the other player plays j (0) or i as well (1)."""
    among_itself = np.diagonal(matrix, axis1=-2, axis2=-1)[..., None]
    return np.stack(np.broadcast_arrays(matrix, among_itself), axis=-1)


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        return np.asarray_chkfinite(values, float)
    except (TypeError, ValueError):
        raise DataError(f"{name} must hold only finite numbers, in rows of equal length") from None


def _whole(name: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, int | np.integer) or not low <= value <= high:
        raise DataError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)
