import numpy as np
import pytest
from scipy import stats

from coop_studies.measuring.comparison_statistics import Sample, improvement
from coop_studies.reporting.tables import write_latex
from tests.studies.rank_rates import improvement_coverage, iqm_coverage, sample


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert sample(np.array([100.0, 1, 2, 6, -50])).iqm == 3
    assert sample(np.array([1.0, 2, 9])).iqm == 4


def test_its_interval_is_tukey_and_mclaughlin_s_where_that_holds_the_median_s():
    scores = np.r_[np.zeros(14), np.ones(2), np.full(14, -1.0), np.zeros(10), np.full(12, 3.0)]
    expected = stats.mstats.trimmed_mean_ci(scores, (0.25, 0.25))
    assert sample(scores).iqm_interval == pytest.approx(tuple(expected), rel=0.03)


def test_the_probability_of_improvement_is_mann_and_whitney_s_share_with_ties_as_half():
    first, second = np.array([1.0, 2, 2, 5, 7]), np.array([0.0, 2, 5, 5, 6, 1])
    found, reverse = improvement(sample(first), sample(second)), improvement(sample(second), sample(first))
    assert found["improvement"] == pytest.approx(stats.mannwhitneyu(first, second).statistic / 30)
    assert found["improvement_low"] == pytest.approx(1 - reverse["improvement_high"])
    certain = improvement(sample(first + 10), sample(second))
    assert 0.5 < certain["improvement_low"] < 0.8
    assert certain["improvement_high"] == 1


def test_few_seeds_and_partners_get_no_interval():
    for scores in (sample(np.arange(4.0)), Sample(np.arange(9.0), 9, 1, are_partners=True)):
        assert scores.iqm_interval is None
        assert improvement(scores, scores) == {"improvement": 0.5}


def test_the_intervals_hold_the_truth_with_five_seeds():
    assert iqm_coverage("Skewed (log-normal)", 5, 200)[0] > 0.92
    assert improvement_coverage("One is a deviation better", 5, 200)[0] > 0.92


def test_latex_tables_keep_names_as_text(tmp_path):
    write_latex(tmp_path / "t.tex", ["a_b", "95%"], [{"a_b": r"[x] \y & z-1", "95%": "-1 (-2 to 1e-05)"}])
    lines = (tmp_path / "t.tex").read_text().splitlines()
    assert lines[2] == r"a\_b & 95\% \\"
    assert lines[4] == r"{[}x] \textbackslash{}y \& z-1 & $-$1 ($-$2 to 1e-05) \\"
