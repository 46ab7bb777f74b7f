"""Fixation, the stationary distribution and the replicator equation, against exact values and literal models."""

import itertools
import math

import numpy as np
import pytest

from coop_analysis import DataError, fixation_probability, replicator, stationary_distribution

DONATION = [[2, -1], [3, 0]]
RECIPROCITY = [[3, 0, 3], [5, 1, 1.4], [3, 0.9, 3]]
CYCLE = np.array([[0, -0.5, 1], [0.5, 0, -0.1], [-1, 0.1, 0]])


def test_the_donation_game_has_its_closed_forms():
    assert fixation_probability(DONATION, 0, 1, 10, 0.5) == pytest.approx(
        math.expm1(2 / 3) / math.expm1(20 / 3)
    )
    assert stationary_distribution(DONATION, 10, 0.5)[0] == pytest.approx(1 / (1 + math.exp(6)))


def test_tit_for_tat_invades_defectors_and_holds_the_population_longest():
    chance = fixation_probability(RECIPROCITY, mutant=2, resident=1, population=100, selection=0.1)
    assert chance == pytest.approx(0.0259060277, abs=1e-10)
    shares = stationary_distribution(RECIPROCITY, population=100, selection=0.1)
    assert shares == pytest.approx([0.037118, 0.258173, 0.704709], abs=1e-6)


def test_the_moran_process_has_its_exact_value():
    assert fixation_probability([[3, 1], [1, 2]], 0, 1, 4, 1, "moran") == pytest.approx(7 / 32)


def test_selection_may_be_absent_or_so_strong_that_every_fixation_underflows():
    assert fixation_probability(RECIPROCITY, 0, 1, 50, 0) == pytest.approx(1 / 50)
    assert stationary_distribution(np.diag([1, 1.1, 1.1]), 1000, 1e4) == pytest.approx(
        [0, 0.5, 0.5], abs=1e-6
    )


def test_groups_agree_with_a_chain_that_lists_every_group():
    table = np.random.default_rng(0).normal(size=(2, 2, 4))
    population, selection = 7, 0.8

    def payoff(strategy, alike):
        others = [True] * (alike - 1) + [False] * (population - alike)
        return np.mean(
            [table[strategy, 1 - strategy, sum(group)] for group in itertools.combinations(others, 3)]
        )

    chain = np.eye(population + 1)
    for mutants in range(1, population):
        up = 1 / (1 + math.exp(-selection * (payoff(0, mutants) - payoff(1, population - mutants))))
        chain[mutants, mutants - 1 : mutants + 2] = 1 - up, 0, up
    absorbed = np.linalg.matrix_power(chain, 10_000)[1, -1]
    assert fixation_probability(table, 0, 1, population, selection) == pytest.approx(absorbed)


@pytest.mark.parametrize("process", ["fermi", "moran"])
def test_the_stationary_shares_balance_the_fixations_of_every_pair_in_a_large_population(process):
    table = np.random.default_rng(1).random((6, 6, 3))
    options = {"population": 20_000, "selection": 0.001, "process": process}  # several blocks of pairs
    rates = np.zeros((6, 6))
    for resident, mutant in itertools.permutations(range(6), 2):
        rates[resident, mutant] = fixation_probability(table, mutant, resident, **options)
    shares = stationary_distribution(table, **options)
    assert shares @ rates == pytest.approx(shares * rates.sum(axis=1), rel=1e-8, abs=0)


def test_the_replicator_circles_its_centre_whatever_is_added_to_the_payoffs():
    centre, times = np.array([1, 10, 5]) / 16, np.linspace(0, 100, 50)
    assert replicator(CYCLE, centre, times) == pytest.approx(np.tile(centre, (50, 1)))
    orbit = replicator(CYCLE, [0.3, 0.3, 0.4], times)
    assert np.ptp(orbit[:, 1]) > 0.5
    assert np.ptp(np.log(orbit) @ centre) < 1e-7
    assert replicator(CYCLE - 1000, [0.3, 0.3, 0.4], times) == pytest.approx(orbit, abs=1e-6)


def test_a_strategy_that_is_absent_stays_so_while_the_others_follow_the_logistic_curve():
    assert replicator(CYCLE, [0.5, 0.5, 0], [1, 3])[1] == pytest.approx(
        [1 / (1 + math.e), 1 / (1 + 1 / math.e), 0]
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: stationary_distribution([[1, 2, 3], [4, 5, 6]]), "shape"),
        (lambda: stationary_distribution([[1, np.nan], [0, 1]]), "finite"),
        (lambda: stationary_distribution(DONATION, population=10**9), "population"),
        (lambda: stationary_distribution(np.eye(100), population=10**6), "at most 200,000"),
        (lambda: stationary_distribution(DONATION, selection=-1), "negative"),
        (lambda: stationary_distribution(DONATION, selection=1, process="moran"), "positive"),
        (lambda: stationary_distribution(DONATION, process="wright"), "process"),
        (lambda: fixation_probability(DONATION, 2, 0), "mutant"),
        (lambda: replicator(DONATION, [0.5, 0.6], [0, 1]), "add up to 1"),
        (lambda: replicator(DONATION, [0.5, 0.5], [1, 0]), "rising"),
        (lambda: replicator(CYCLE, [0.3, 0.3, 0.4], [0, 1e12]), "at most"),
    ],
)
def test_bad_input_is_refused_by_its_cause(call, cause):
    with pytest.raises(DataError, match=cause):
        call()
