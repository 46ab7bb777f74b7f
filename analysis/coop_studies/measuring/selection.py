"""What follows from the policies' payoffs: dilemmas, invasions and a ranking.

Each conclusion is drawn anew from every resample of the payoffs, and is undecided unless 95% of them bear it out.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from coop_analysis import evolution
from coop_envs.core.arrays import Array
from coop_studies.measuring.tournament import Payoffs

POPULATION = 100
SELECTION = 0.1
UNDECIDED = "undecided"
TIE = 1e-9
"""Differences below this share of their scale are rounding errors."""
Row = dict[str, Any]


@dataclass(frozen=True)
class Selected:
    """The outcome of the Fermi process under rare mutations, for the estimate and each resample of the payoffs."""

    population: int
    selection: float
    log_fixation: Array
    """Indexed [draw, mutant, resident]."""
    log_shares: Array
    """The stationary distribution, indexed [draw, policy]."""
    strengths: Array
    """Strengths of selection, from nearly neutral to strong."""
    swept_shares: Array
    """The stationary distribution, indexed [draw, strength, policy]."""


def select(payoffs: Payoffs, population: int, selection: float) -> Selected:
    """Returns the fixation probabilities and stationary distributions, at `selection` and over a range of strengths."""
    strengths = np.logspace(-1, 4, 16) / (population * payoff_range(payoffs))
    fixation, shares = [], []
    # Tables are taken a few at a time, which bounds the memory.
    for tables in np.array_split(payoffs.table, math.ceil(len(payoffs.table) / 20)):
        chances = np.array(
            [evolution.log_fixation(table, population, [selection, *strengths]) for table in tables]
        )
        fixation.append(chances[:, 0].copy())
        shares.append(evolution.log_stationary(chances))
    log_shares = np.concatenate(shares)
    swept = np.exp(log_shares[:, 1:])
    return Selected(population, selection, np.concatenate(fixation), log_shares[:, 0], strengths, swept)


def payoff_range(payoffs: Payoffs) -> float:
    """Returns the range of the payoffs, which sets the pace of selection, or 1 if they are all alike."""
    spread = float(np.ptp(payoffs.table[0]))
    return spread if spread > _tie(payoffs) else 1


def bounds(draws: Array) -> Array:
    """Returns the ends of the 95% interval from the resamples along the first axis, or NaN if there are none."""
    if len(draws) == 1:
        return np.full((2, *draws.shape[1:]), np.nan)
    return np.asarray(np.quantile(draws, [0.025, 0.975], axis=0, method="nearest"))


def ranking(payoffs: Payoffs, selected: Selected) -> list[Row]:
    """Returns a row for each policy, in the order of their stationary shares."""
    ranks = stats.rankdata(-selected.log_shares.round(7), "min", axis=1)
    mean_payoffs = payoffs.table[..., 0].mean(axis=2)
    rows = []
    for policy in np.argsort(ranks[0], kind="stable"):
        best, worst = bounds(ranks[:, policy])
        rank = f"{best:.0f}" if best == worst else UNDECIDED
        if best < worst:
            rank += f" ({best:.0f} to {worst:.0f})"
        row = {"policy": payoffs.names[policy], "rank": rank}
        row |= _estimate("stationary_share", np.exp(selected.log_shares[:, policy]))
        rows.append(row | _estimate("mean_payoff", mean_payoffs[:, policy]))
    return rows


def invasions(payoffs: Payoffs, selected: Selected | None) -> list[Row]:
    """Returns, for each mutant and resident, what a lone mutant gains, and whether selection helps it to fix."""
    rows = []
    for mutant, resident in itertools.permutations(range(len(payoffs.names)), 2):
        gain = payoffs.table[:, mutant, resident, 0] - payoffs.table[:, resident, resident, 0]
        row = {"mutant": payoffs.names[mutant], "resident": payoffs.names[resident]}
        row |= _estimate("gain_when_rare", gain) | {"gains": _is_positive(gain, _tie(payoffs))}
        if selected:
            log_chance = selected.log_fixation[:, mutant, resident]
            row |= _estimate("fixation_probability", np.exp(log_chance))
            row["invades"] = _is_positive(log_chance + math.log(selected.population), 100 * TIE)
        rows.append(row)
    return rows


def cooperator_first(payoffs: Payoffs) -> list[tuple[int, int]]:
    """Returns each pair of policies, beginning with the one that earns more among its own kind."""
    among_itself = payoffs.table[0, :, 0, -1]
    pairs = itertools.combinations(range(len(among_itself)), 2)
    return [(i, j) if among_itself[i] >= among_itself[j] else (j, i) for i, j in pairs]


def dilemmas(payoffs: Payoffs) -> list[Row]:
    """Returns, for each pair of policies, whether the game is a social dilemma (Hughes et al. 2018)."""
    rows = []
    for cooperator, defector in cooperator_first(payoffs):
        sucker, reward = payoffs.table[:, cooperator, defector, [0, -1]].T
        temptation, punishment = payoffs.table[:, defector, cooperator, [0, -1]].T
        margins = {
            "cooperation_gain": reward - punishment,
            "fear": punishment - sucker,
            "greed": temptation - reward,
        }
        found = {name: _is_positive(margin, _tie(payoffs)) for name, margin in margins.items()}
        motives = [name for name in ("fear", "greed") if found[name] == "yes"]
        open_motives = [name for name in ("fear", "greed") if found[name] == UNDECIDED]
        if found["cooperation_gain"] != "yes":  # if it is undecided, so is which of the two cooperates
            verdict = found["cooperation_gain"]
        elif motives:
            verdict = f"yes, by {' and '.join(motives)}" + "".join(
                f" ({name} undecided)" for name in open_motives
            )
        else:
            verdict = UNDECIDED if open_motives else "no"
        row = {
            "cooperator": payoffs.names[cooperator],
            "defector": payoffs.names[defector],
            "dilemma": verdict,
        }
        for name, margin in margins.items():
            row |= _estimate(name, margin)
        rows.append(row)
    return rows


def _tie(payoffs: Payoffs) -> float:
    return TIE * float(np.abs(payoffs.table[0]).max())


def _is_positive(draws: Array, tie: float) -> str:
    low, high = bounds(draws)
    return "yes" if low > tie else "no" if high <= tie else UNDECIDED


def _estimate(name: str, draws: Array) -> Row:
    """Returns the columns of an estimate and of its interval, whose ends are None if there are no resamples."""
    low, high = bounds(draws).tolist() if len(draws) > 1 else (None, None)
    return {name: float(draws[0]), f"{name}_low": low, f"{name}_high": high}
