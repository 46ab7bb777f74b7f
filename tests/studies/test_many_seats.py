"""Evaluations, comparisons and reports in a game of seven seats."""

import numpy as np
import pandas as pd
import pytest

import coop_envs
import coop_studies
from coop_envs.core.errors import InputError
from coop_envs.game.players import Constant, Random, Unsteady
from coop_studies.measuring.comparison import Comparison, Entrant, score
from coop_studies.reporting.comparison_report import write_comparison
from coop_studies.reporting.overview import seed_interval_text
from coop_training import task_config
from tests.many_seats import VILLAGE, Village


def compared(episodes=4, **methods):
    entrants = [Entrant(name, seed, [player]) for name, player in methods.items() for seed in range(3)]
    comparison = Comparison(VILLAGE, Village(), entrants, VILLAGE.scenarios, episodes)
    return comparison, score(comparison, lambda share: None)


def test_a_comparison_scores_one_among_defectors_and_one_defector_among_a_team():
    _, tables = compared(givers=Constant(1), keepers=Constant(0))
    expected = {
        "return": 4,
        "collective_return": 28,
        "gifts": 7,
        "beside_defector": -2,
        "defector_return": 1,
        "loss_beside_defector": 2,
        "with_one_defector": 3,
        "one_defector_return": 6,
    }
    assert tables.results.iloc[0][list(expected)].to_dict() == expected
    assert tables.league_samples["keepers"]["givers"].mean == 6
    in_majority = tables.scenarios.set_index("scenario").loc["majority"].iloc[0]
    assert in_majority[["return", "background_return", "gifts"]].tolist() == [2, 5, 5]


def test_a_comparison_says_where_a_metric_is_undefined(tmp_path, undrawn):
    comparison, tables = compared(
        40, rare=Unsteady(Constant(0), erratic=0.2), keepers=Constant(0), any=Random()
    )
    by_method = tables.results.groupby("method").first()
    assert 0 < by_method.loc["rare", "givers_return_undefined"] < 1
    assert by_method.loc["rare", "givers_return"] < -1
    assert np.isnan(by_method.loc["keepers", "givers_return"])
    assert "gifts_undefined" not in by_method
    notes = " ".join(write_comparison(tmp_path, comparison, tables, []))
    assert "3 of the 3 runs of keepers have no value of givers_return" in notes
    assert "of the episodes of rare, which its mean leaves out" in notes
    page = (tmp_path / "report.html").read_text()
    assert "5 focal, 2 keeper" in page
    assert ">nan" not in page


def test_an_evaluation_takes_a_composed_background(tmp_path, undrawn):
    scenarios = ["giver:2,keeper:2", "keepers"]
    result = coop_studies.evaluate("keeper", tmp_path, task=VILLAGE, scenarios=scenarios, episodes=20)
    mixed, keepers = (row for _, row in result.table[result.table["agent"] == "keeper"].iterrows())
    assert mixed[["scenario", "return", "focal_seats"]].tolist() == ["giver:2,keeper:2", 2, 3]
    assert keepers["givers_return_undefined"] == 1
    assert pd.isna(keepers["givers_return"])
    page = result.report.read_text()
    assert "of 20 episodes" in page
    assert ">nan" not in page


def test_a_mistyped_player_in_a_mix_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match="givre"):
        coop_studies.compare(VILLAGE, tmp_path / "out", methods={"a": {}}, scenarios=["givre:2"])
    assert not (tmp_path / "out").exists()


def test_an_interval_over_seeds_leaves_out_those_without_a_value():
    metric = VILLAGE.metrics[1]
    assert (
        seed_interval_text([1, np.nan, 2], metric) == seed_interval_text([1, 2], metric) + ", in 2 of 3 seeds"
    )
    assert seed_interval_text([np.nan, np.nan], metric) == "undefined"


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["batched", "stock"])
def test_training_takes_a_scenarios_focal_seats_and_metrics_count_the_background(runner, ray_started):
    config = task_config(VILLAGE, scenario="giver:2+keeper:2", runner=runner)
    assert config.plan().learning_seats == [0, 1, 2]
    algorithm = config.build_algo()
    row = algorithm.train()
    algorithm.stop()
    assert row["gifts"] == pytest.approx(2 + 3 * row["gave"])


def test_an_analysis_of_agents_has_the_episode_metrics(tmp_path, undrawn):
    recording = coop_envs.record(VILLAGE, ["keeper"], episodes=3, game=Village(max_cycles=2))
    summary = coop_studies.analyze(recording, tmp_path).summary
    assert (summary["gifts"], summary["givers_return"]) == (0, None)
