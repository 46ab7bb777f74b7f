import json
import shutil

import numpy as np
import pandas as pd
import pytest

import coop_studies
from coop_analysis.variance import unique_variance, unrelated_unique_variance
from coop_studies.animals.cohort.findings import group_findings
from coop_studies.animals.groups import figures
from tests.helpers import assert_refused, coop, snapshot
from tests.studies.animals import cohort_files, null_cohorts
from tests.studies.animals.cohort_files import write_crossover, write_events


@pytest.fixture
def unplotted(monkeypatch, undrawn):
    monkeypatch.setattr(figures, "draw", lambda finding: figures.Figure())


def analyze(source, out, *options):
    done = coop("analyze", source, "--out", out, "--workers", 1, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_crossover_is_tested_within_pairs_and_the_control_comes_first(tmp_path, unplotted):
    source = write_crossover(tmp_path, pairs=5, days=2)
    (tmp_path / "data/P2/day1_saline.csv").unlink()
    result = coop_studies.analyze(source, tmp_path / "out", workers=1, last_days=1)
    assert "P2, day 1, saline" in result.notes[0]
    assert len(result.table) == 2 * 19
    assert list(result.table["cooperative_poke_ratio"]) == pytest.approx(
        list(result.table["correct_pokes"] / result.table["pokes"])
    )
    tests = pd.read_csv(tmp_path / "out/tests.csv").query("measure == 'index'").set_index("figure")
    drug = tests.loc["conditions_trials_saline"]
    assert list(drug[["control", "other", "test", "unit", "n"]]) == ["saline", "drug", "paired t", "pair", 5]
    index = pd.read_csv(tmp_path / "out/sessions.csv").groupby("day")["index"].mean()
    assert drug["effect"] == pytest.approx(index[4] - index[2])
    assert drug["low"] < drug["effect"] < drug["high"] < 0
    assert (drug["correction"], drug["p"] < drug["p_corrected"] < 0.05) == ("Holm, 7 tests", True)
    assert tests.loc["first_and_last_trials_saline", "n"] == 4
    assert "conditions_trials_saline" in result.figures


def test_only_new_and_changed_sessions_run_again(tmp_path, unplotted):
    source = write_crossover(tmp_path / "a", pairs=3)
    out = tmp_path / "out"
    analyze(source, out)
    assert_refused(coop("analyze", source, "--out", out), "--resume")
    (out / "mine.png").touch()
    folder = shutil.move(tmp_path / "a", tmp_path / "moved")
    source = folder / "cohort.toml"
    assert "0 analysed now and 6 kept" in analyze(source, out, "--resume", "--set", "control=drug")
    assert [path.name for path in out.glob("conditions_*.png")] == ["conditions_trials_drug.png"]
    assert (out / "mine.png").exists()
    for name in ("P1/day1_saline.csv", "P4/day1_saline.csv"):
        write_events(folder / "data" / name, np.random.default_rng(len(snapshot(folder)) + int(name[1])))
    assert "2 analysed now and 5 kept" in analyze(source, out, "--resume")
    analyze(source, tmp_path / "fresh")
    for name in ("animals.csv", "sessions.csv", "tests.csv", "summary.json"):
        assert (out / name).read_text() == (tmp_path / "fresh" / name).read_text()
    assert "7 analysed now" in analyze(source, out, "--resume", "--window", 1.5)


def test_finished_sessions_outlive_a_stop(tmp_path, unplotted, monkeypatch):
    from coop_studies.animals.cohort import measures

    source = write_crossover(tmp_path, pairs=2)
    measure = measures.measure
    calls = []

    def stopping(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return measure(*arguments)

    monkeypatch.setattr(measures, "measure", stopping)
    assert coop("analyze", source, "--out", tmp_path / "out", "--workers", 1).returncode == 130
    assert "2 analysed now and 2 kept" in analyze(source, tmp_path / "out", "--resume")


def test_all_faults_are_listed_before_any_session_starts(tmp_path):
    source = write_crossover(tmp_path)
    source.write_text(source.read_text() + 'drink = "lick"\n')
    data = tmp_path / "data"
    (data / "P1/day1_saline.csv").write_text("time,animal\n1,A\nsoon,B\n")
    shutil.copy(data / "P2/day1_saline.csv", data / "P2/day2_drug.csv")
    write_events(data / "P3/day2_drug.csv", np.random.default_rng(9), animals="AC")
    shutil.copy(data / "P4/day1_saline.csv", data / "P4/day01_saline.csv")
    done = coop("analyze", source, "--out", tmp_path / "out", "--workers", 2)
    assert done.returncode == 2
    for cause in ("5 faults", "soon", "same content", "are A and C", "is also the session", "drink 'lick'"):
        assert cause in done.stderr
    assert not (tmp_path / "out").exists()


def test_an_event_table_that_contradicts_its_listing_is_noted_also_on_resuming(tmp_path, unplotted):
    source = write_crossover(tmp_path, pairs=1)
    for path in tmp_path.glob("data/P1/*.csv"):
        pd.read_csv(path).assign(condition="Saline", pair="cage 7").to_csv(path, index=False)
    for resume in (False, True):
        (note,) = coop_studies.analyze(source, tmp_path / "out", workers=1, resume=resume).notes
        assert note.endswith(
            "contradicts it: data/P1/day2_drug.csv has the condition Saline, but is listed as P1, day 2, drug."
        )


def test_names_stay_text_and_one_pair_is_a_cohort_too(tmp_path):
    write_events(tmp_path / "a.csv", np.random.default_rng(0), animals=("=A", "<i>B"))
    entry = 'pair = "@P"\nday = 1\ncondition = "<i>$\\\\x$/.."\nevents = "a.csv"\nfocal = "=a"\n'
    (tmp_path / "c.toml").write_text(f"shuffles = 39\n[[sessions]]\n{entry}")
    analyze(tmp_path / "c.toml", tmp_path / "out")
    assert "<i>" not in (tmp_path / "out/report.html").read_text()
    table = pd.read_csv(tmp_path / "out/animals.csv")
    assert table[["pair", "animal", "focal"]].to_numpy().tolist() == [
        ["'@P", "<i>B", False],
        ["'@P", "'=A", True],
    ]
    assert pd.read_csv(tmp_path / "out/tests.csv")["p"].isna().all()


def test_one_session_gets_its_own_report(tmp_path, undrawn):
    source = write_crossover(tmp_path, pairs=2)
    assert coop("analyze", source, "--out", tmp_path / "out", "--set", "session=p2,2").returncode == 0
    settings = json.loads((tmp_path / "out/run.json").read_text())["settings"]
    assert settings["events"]["file"] == "data/P2/day2_drug.csv"
    assert_refused(coop("analyze", source, "--out", tmp_path / "b", "--set", "session=P2"), "fits 2 sessions")
    table = tmp_path / "data/P1/day1_saline.csv"
    assert_refused(coop("analyze", table, "--out", tmp_path / "b", "--workers", 2), "--workers")


def test_null_cohorts_keep_the_nominal_rate():
    """A small sample of those of `make bench`. Tests over single animals and days would pass far more."""
    rates = null_cohorts.rates(null_cohorts.group_rows(null_cohorts.null_tables(seed)) for seed in range(6))
    assert len(rates) == 9
    assert 0.025 < np.average(rates["found"], weights=rates["tests"]) < 0.075
    assert rates["found"].equals(rates["excludes_zero"])


def test_cells_that_follow_nothing_do_not_respond_to_the_bouts_that_chose_them(tmp_path):
    source = cohort_files.write_imaging(tmp_path, pairs=1, seed=0, gain=0)
    source.write_text(source.read_text().replace("animal = ", "decode = false\nanimal = "))
    _, tables = cohort_files.measured(source, tmp_path / "out")
    own = tables.animals.filter(regex=r"^response:(.*) cells at \1$").stack().dropna()
    assert len(own) >= 5
    assert abs(own.mean()) < 0.06  # on those bouts it is 0.15


def test_unique_variance_loses_what_unrelated_activity_would_give():
    """Two predictors that differ only in fast noise, and slow cells."""
    rng = np.random.default_rng(0)
    slow = np.convolve(rng.normal(size=2000), np.ones(30), "same")
    predictors = {name: slow + rng.normal(size=2000) for name in "ab"}
    activity = np.column_stack(
        [np.convolve(own, np.ones(30), "same") for own in rng.normal(size=(300, 2000))]
    )
    found = unique_variance(activity, predictors, shuffles=39).unique["a"]
    unrelated = unrelated_unique_variance(activity, np.arange(2000), predictors)["a"]
    assert found < -0.005
    assert abs(found - unrelated) < abs(found) / 5


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    assert coop("example", "--cohort", "--out", folder).returncode == 0
    source = folder / "cohort.toml"
    source.write_text(
        source.read_text().replace("runs = 2", "runs = 1").replace("shuffles = 3", "shuffles = 1")
    )
    cohort, tables = cohort_files.measured(source, folder / "out")
    return group_findings(tables, cohort.comparisons, cohort.settings.last_days)


PLANTED = {
    "first_and_last_trials_cooperation": {"index": 1, "missed_per_minute": -1, "mean_interval": -1},
    "first_and_last_behaviours_cooperation": {
        "waiting_seconds_per_minute": 1,
        "failure_to_hold_per_minute": -1,
    },
    "first_and_last_preparation_cooperation": {"correct_with_approach": 1, "interaction_before_trials": 1},
    "conditions_trials_cooperation": {"index": -1},
    "conditions_trials_saline": {"index": -1},
    "conditions_behaviours_saline": {"interaction_seconds_per_minute": -1},
    "epochs_trials_cooperation": {"index": -1},
    "epochs_behaviours_cooperation": {"waiting_seconds_per_minute": -1},
    "stimulation_light": {"success:before": -1, "success:after": 0},
    "first_and_last_trials_non_cooperation": {"index": 0},
    "strategies_cooperation": {"hold_share": 1, "waiting_before_trials": 1},
    "averages_pokes_cooperation": {"response:correct poke cells": -1, "response:opaque poke cells": -1},
    "averages_behaviours_cooperation": {"response:approach cells": -1},
    "distances_cooperation": {"distance:correct poke and missed poke": 1},
    "decoding_cooperation": {"decoding:correct poke against missed poke": 1},
    "positions_cooperation": {
        "activated:waiting, controlled": 1,
        "matched correlated:distance of partner": -1,
    },
    "uncontrolled_cooperation": {
        "unique variance:partner, uncontrolled": 1,
        "correlated:distance of partner, uncontrolled": 1,
    },
    "correlations_cooperation": {
        "activated in 40 trials:correct poke": 1,
        "correlated:distance of partner": 1,
    },
}
"""The sign of each effect, or 0 where none was planted."""


def test_the_example_s_planted_effects_are_found(example):
    found = {}
    for row in (row for finding in example for row in finding.rows() if row["p"] is not None):
        sign = np.sign(row["effect"]) if row["p_corrected"] <= 0.05 else 0
        found.setdefault((row["figure"], row["measure"]), set()).add(sign)
    expected = {(figure, name): {sign} for figure, own in PLANTED.items() for name, sign in own.items()}
    assert {key: found[key] for key in expected} == expected


def test_the_overlaps_add_up_and_every_kind_of_panel_draws(example):
    findings = {finding.name: finding for finding in example}
    shares, _, venn = findings["cells_cooperation"].panels[:3]
    assert min(venn.shares.values()) > -1e-9
    inside = sum(share for region, share in venn.shares.items() if 2 in region)
    assert inside == pytest.approx(shares.groups["opaque poke"].mean(), abs=0.01)
    for name in ("cells", "averages_behaviours", "strategies"):
        finding = findings[f"{name}_cooperation"]
        assert len(figures.draw(finding).axes) == len(finding.panels)
