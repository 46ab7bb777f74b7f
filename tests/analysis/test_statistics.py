import pytest
from scipy import stats

from coop_analysis import mean_interval


def test_the_interval_is_student_s():
    values = [1.0, 2.5, 2.0, 4.0]
    assert mean_interval(values).interval == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_one_replicate_has_no_interval_and_nan_is_refused():
    assert mean_interval([3]) == (3, None, 1)
    with pytest.raises(ValueError, match="finite"):
        mean_interval([1, float("nan")])
