"""The rates that the manual gives, from fewer repeats."""

import pytest

from tests.studies.interval_rates import COMPARISONS, comparison_rates, episode_coverage


@pytest.mark.parametrize(
    ("name", "seeds"),
    [
        ("A random end, shared by all runs", 3),
        ("Seeds score 0 or 1, 80% of them 1", 5),
        ("Beside other seeds: two conventions, half each", 5),
    ],
)
def test_intervals_hold_the_truth_and_equal_methods_seldom_get_a_verdict(name, seeds):
    of_means, of_differences, false_verdicts = comparison_rates(COMPARISONS[name], seeds, repeats=300)
    assert min(of_means, of_differences) > 0.9
    assert false_verdicts < 0.08


def test_the_interval_of_a_rare_success_holds_its_chance():
    assert episode_coverage("0 or 1, with 1% of ones", 100, repeats=200) > 0.93
