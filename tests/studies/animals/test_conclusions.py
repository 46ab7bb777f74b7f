"""What the reports and the terminal conclude about coordination and about conditions."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coop_studies
from coop_studies.animals.groups import figures, panels
from coop_studies.animals.reports import quality
from coop_studies.reporting.analysis_lines import summary_lines
from tests.analysis import simulated_pairs as pairs
from tests.helpers import assert_refused, coop

pytestmark = pytest.mark.usefixtures("undrawn")
STORED = Path(__file__).parents[2] / "data/format_1/cohort"


def write(folder, sessions, as_cohort):
    """`sessions` holds the animals' times, and any cues, by pair, day and condition."""
    rows = [
        (round(time, 3), animal, "poke" if animal else "tone", *labels)
        for labels, streams in sessions.items()
        for animal, times in zip(("A", "B", ""), streams, strict=False)
        for time in times
        if 0 <= time < pairs.LENGTH
    ]
    table = pd.DataFrame(rows, columns=["time", "animal", "event", "pair", "session", "condition"])
    table = table.sort_values(["pair", "session", "condition", "time"])
    if not as_cohort:
        table.to_csv(folder / "events.csv", index=False)
        return folder / "events.csv"
    for (pair, day, condition), events in table.groupby(["pair", "session", "condition"]):
        events.iloc[:, :3].to_csv(folder / f"{pair}_{day}_{condition}.csv", index=False)
    (folder / "cohort.toml").write_text('sessions = "{pair}_{day}_{condition}.csv"\n')
    return folder / "cohort.toml"


def analyze(source, *options):
    workers = ("--workers", 1) if source.suffix == ".toml" else ()
    return coop("analyze", source, "--out", source.parent / "out", "--set", "shuffles=39", *workers, *options)


def summary_of(done, source):
    assert done.returncode == 0, done.stderr
    return json.loads((source.parent / "out/summary.json").read_text())


def drug_test(summary, measure):
    tests = summary.get("tests") or summary["conditions"]
    (test,) = (row for row in tests if row["measure"] == measure and row["figure"].startswith("conditions"))
    return test


@pytest.mark.parametrize("as_cohort", [False, True])
@pytest.mark.parametrize(
    ("simulate", "options"),
    [
        (pairs.timers, ()),
        (pairs.cued_windows, ("--set", "cue=tone")),
        (pairs.sharp_cues, ("--set", "cue=tone")),
    ],
)
def test_shared_rewards_and_cues_make_no_cooperators_and_the_verdict_has_its_limits(
    tmp_path, simulate, options, as_cohort
):
    rng = np.random.default_rng(0)
    source = write(tmp_path, {(*key, "x"): simulate(rng) for key in np.ndindex(8, 1)}, as_cohort)
    done = analyze(source, *options)
    summary = summary_of(done, source)
    assert [row["class"] for row in summary["classes"]].count("not significant") >= 7
    assert min(row["index"] for row in summary["classes"]) > 0.03
    page = (tmp_path / "out/report.html").read_text()
    for text in (done.stdout, page):
        assert "opaque divider" in text
        assert "does not mean absent" in text
        assert ("logged cues" in text) == bool(options)
    assert re.findall("<h2>(.*)</h2>", page)[:2] == ["Findings", "Methods"]
    assert "within 0.75 s" in page
    assert "over 39 circular shifts" in page


def test_an_epoch_is_tested_with_its_own_cues(tmp_path):
    write(tmp_path, {(1, 1, "x"): pairs.sharp_cues(np.random.default_rng(1))}, as_cohort=False)
    source = tmp_path / "session.toml"
    source.write_text('[events]\nfile = "events.csv"\n[epochs]\nearly = [0, 900]\nlate = [900, 1800]')
    for number, (cue, verdict) in enumerate([(None, True), ("tone", False)]):
        result = coop_studies.analyze(source, tmp_path / str(number), shuffles=39, cue=cue)
        assert list(result.table["above_chance"]) == [verdict] * 2


@pytest.mark.parametrize("as_cohort", [False, True])
def test_animals_that_stop_early_are_asked_about_and_a_stated_length_shows_the_effect(tmp_path, as_cohort):
    rng = np.random.default_rng(0)
    sessions = {
        (pair, day, condition): [times[times < end] for times in pairs.answering(rng, 0.7)]
        for pair in range(6)
        for day, (condition, end) in enumerate([("control", 1800), ("drug", 480)], 1)
    }
    source = write(tmp_path, sessions, as_cohort)
    assert_refused(analyze(source), "duration=SECONDS")
    summary = summary_of(analyze(source, "--set", "duration=1800"), source)
    test = drug_test(summary, "correct_per_minute")
    assert test["p_corrected"] < 0.001
    assert test["other_mean"] / test["control_mean"] == pytest.approx(8 / 30, abs=0.05)
    assert "correct trials a minute is lower in drug than in control" in " ".join(summary["findings"])
    assert "blockwise hazard ratio) in drug is not shown to differ" in " ".join(summary["findings"])
    shutil.rmtree(tmp_path / "out")
    summary = summary_of(analyze(source, "--set", "duration=events"), source)
    assert drug_test(summary, "correct_per_minute")["p"] > 0.05


def test_first_and_last_days_of_unequal_spans_are_asked_about_and_one_short_session_is_noted(tmp_path):
    rng = np.random.default_rng(0)
    for short in ({0}, {0, 1, 2, 3}):
        sessions = {
            (pair, day, "x"): [
                times[times < (480 if day == 1 and pair in short else 1800)] for times in pairs.steady(rng)
            ]
            for pair in range(4)
            for day in (1, 2)
        }
        (folder := tmp_path / str(len(short))).mkdir()
        done = analyze(write(folder, sessions, as_cohort=True))
        if len(short) == 1:
            assert "In 1 of 8 sessions" in done.stdout
        else:
            assert_refused(done, "day 1 span")


def test_one_pair_in_both_conditions_does_not_cost_a_table_its_test(tmp_path):
    rng = np.random.default_rng(0)
    labels = [(pair, 1, "clear") for pair in range(9)] + [(pair, 2, "opaque") for pair in range(8, 17)]
    sessions = {key: pairs.answering(rng, 0.5 if key[2] == "clear" else 0) for key in labels}
    source = write(tmp_path, sessions, as_cohort=False)
    test = drug_test(summary_of(analyze(source), source), "index")
    assert (test["test"], test["n"]) == ("Welch's t", 16)
    assert test["p_corrected"] < 0.001
    assert test["note"].endswith("left out, as in both groups: 8")


def test_a_figure_gives_its_pairs_and_marks_a_corrected_p():
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(7, 2)), pd.RangeIndex(7, name="pair"))
    scatter = [panels.correlated("one", "xy", ("x", "y"), [values[0], values[1]])[0] for _ in range(2)]
    dots = panels.compared("other", "x", "x", {"a": values[0], "b": values[1][:5]})
    correlation, _, groups = figures.draw(panels.Finding("", "", "", "", scatter + dots)).axes
    assert re.fullmatch(r"r = \S+, n = 7 pairs\nHolm p = \S+", correlation.get_title())
    assert groups.get_xlabel() == "n = 7, 5 pairs"
    assert any(text.get_text().startswith("p = ") for text in groups.texts)  # alone, it is not corrected


def test_a_session_s_folder_from_before_cues_resumes_with_its_own_settings_alone(tmp_path):
    source = write(tmp_path, {(1, 1, "x"): pairs.steady(np.random.default_rng(0))}, as_cohort=False)
    analyze(source)
    (tmp_path / "out/summary.json").unlink()  # as if it had been interrupted
    manifest = json.loads((tmp_path / "out/run.json").read_text())
    del manifest["settings"]["events"]["cue"], manifest["settings"]["events"]["duration"]
    (tmp_path / "out/run.json").write_text(json.dumps(manifest))
    assert_refused(analyze(source, "--resume", "--set", "duration=1800"), "other settings")
    assert analyze(source, "--resume").returncode == 0


def test_a_stored_cohort_gets_the_verdicts_of_a_new_one(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "cohort")
    resumed = coop_studies.analyze(folder / "cohort.toml", folder / "out", resume=True, workers=1)
    fresh = coop_studies.analyze(folder / "cohort.toml", folder / "fresh", workers=1)
    assert "4 kept" in resumed.lines[0]
    assert resumed.summary["classes"][0]["hazard_ratio"] > 0
    for name in ("sessions.csv", "pairs.csv"):
        assert (resumed.folder / name).read_text() == (fresh.folder / name).read_text()


def test_a_raster_of_very_many_events_draws_no_more_ticks_than_can_be_seen():
    ax = figures.Figure().add_subplot()
    quality._ticks(ax, np.r_[np.arange(100_000), 600_000], 0, "black", 1)
    minutes = np.unique(ax.lines[0].get_xdata())
    assert len(minutes) <= quality.MOST_TICKS + 1
    assert (minutes[0], minutes[-1]) == (0, 10_000)


@pytest.mark.parametrize("as_cohort", [False, True])
def test_a_crossover_with_two_types_of_cue_is_reported_as_it_was_run(tmp_path, as_cohort, monkeypatch):
    rng = np.random.default_rng(0)
    sessions = {}
    for pair, day in np.ndindex(4, 6):
        cues = np.arange(100) * 17 + rng.uniform(0, 1, 100).round(1) + 5
        is_slow = cues % 1 > 0.45
        pokes = [rng.normal(cues + np.where(is_slow, 4, 1.2), 0.3)[rng.random(100) < 0.85] for _ in "AB"]
        sessions[pair, day + 1, "xy"[(pair + day) % 2]] = (*pokes, cues)
    source = write(tmp_path, sessions, as_cohort)
    for file in tmp_path.glob("*.csv"):
        file.write_text(re.sub(r"(\.[5-9],,)tone", r"\1light", file.read_text()))
    drawn = {}
    monkeypatch.setattr(panels.Finding, "rows", lambda self: drawn.setdefault(self.name, self) and [])
    result = coop_studies.analyze(source, tmp_path / "out", shuffles=39, cue=["tone", "light"])
    assert sum(row["above_chance"] for row in result.summary["classes"]) <= 1
    methods = " ".join(result.summary["methods"])
    assert "on its 3 sessions" in methods
    assert "Pearson" not in methods
    if as_cohort:
        curves = drawn["learning_trials"].panels[0].groups
        assert curves["x"].count().to_dict() == {1: 4, 2: 4, 3: 4}
    else:
        assert "median hazard ratio" in "".join(summary_lines(result.summary))
