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
MAX_TERMS = 50_000_000
"""The limit on the population times the number of payoffs that are needed of each of its states."""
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


def log_fixation(
    table: np.ndarray, population: int, selections: ArrayLike, process: Process = "fermi"
) -> np.ndarray:
    """Returns the logarithms of the fixation probabilities, by [selection, mutant, resident].

    `table` holds the payoffs by [strategy, other strategy, number of the other players who share the first].
    """
    strategies, _, seats = table.shape
    population = _whole("population", population, seats, MAX_POPULATION)
    if population * max(strategies**2, seats) > MAX_TERMS:
        most = MAX_TERMS // max(strategies**2, seats)
        raise DataError(
            f"with {strategies} strategies in {seats} seats, the population may be at most {most:,}"
        )
    strengths = _numbers("selection", selections)[:, None, None, None]
    if strengths.min() < 0:
        raise DataError("selection must not be negative")
    # The last axis runs from one mutant to all but one.
    mutants = table @ _group_chances(population, seats)
    residents = mutants.swapaxes(0, 1)[..., ::-1]
    if process == "fermi":
        log_odds = strengths * np.cumsum(residents - mutants, axis=-1)
    elif process == "moran":
        fitness = 1 - strengths + strengths * np.array([residents, mutants])[:, None]
        if fitness.min() <= 0:
            raise DataError(
                "the Moran process needs 1 - selection + selection * payoff to be positive. "
                'Lower the selection, or use process="fermi"'
            )
        log_odds = np.cumsum(np.log(fitness[0] / fitness[1]), axis=-1)
    else:
        raise DataError(f'process must be "fermi" or "moran", not {process!r}')
    return np.asarray(-np.logaddexp(0, special.logsumexp(log_odds, axis=-1)))


def log_stationary(fixation: np.ndarray) -> np.ndarray:
    """Returns the logarithms of the stationary shares, from those of fixation by [..., mutant, resident].

    Grassmann, Taksar and Heyman's elimination never subtracts, so it stays exact where an eigenvector does not.
    """
    rates = fixation.swapaxes(-1, -2).copy()  # from a resident to a mutant
    count = rates.shape[-1]
    for last in range(count - 1, 0, -1):
        rates[..., :last, last] -= special.logsumexp(rates[..., last, :last], axis=-1, keepdims=True)
        detours = rates[..., :last, last, None] + rates[..., last, None, :last]
        rates[..., :last, :last] = np.logaddexp(rates[..., :last, :last], detours)
    shares = np.zeros(rates.shape[:-1])
    for last in range(1, count):
        shares[..., last] = special.logsumexp(shares[..., :last] + rates[..., :last, last], axis=-1)
    return np.asarray(special.log_softmax(shares, axis=-1))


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
