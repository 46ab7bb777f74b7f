"""What a signal is said to show, where its cells are known not to show it."""

import numpy as np
import pytest

from coop_analysis import encoding
from coop_analysis.pose import near
from coop_analysis.timeline import without_drift
from coop_studies.animals.cohort.findings import group_findings
from coop_studies.animals.examples import simulation
from coop_studies.animals.examples.session import simulate_session, write_session
from coop_studies.animals.groups.panels import Venn
from coop_studies.animals.results import analyze_session
from tests.helpers import coop
from tests.studies.animals import cohort_files, self_tuned
from tests.studies.animals.self_tuned import FPS, TUNINGS


def analyzed(folder, session, activity, **options):
    return analyze_session(self_tuned.experiment(folder, session, activity, **options))


@pytest.mark.parametrize("pair", self_tuned.PAIRS)
def test_cells_that_follow_their_own_animal_are_no_partner_cells_and_planted_ones_are(tmp_path, pair):
    session = self_tuned.pair(pair, seed=0)
    activity = self_tuned.calcium(self_tuned.mixed_population(session, 30, np.random.default_rng(0)))
    tunings = analyzed(tmp_path, session, activity).signals["spikes"].tunings
    unplanted, planted = np.split(tunings["distance of partner"].sign, [30 * len(TUNINGS)])
    assert np.mean(unplanted != 0) <= 0.08
    assert np.mean(planted < 0) >= (0.3 if pair == "roaming together" else 0.7)
    assert np.mean(tunings["distance between noses"].sign[: len(unplanted)] != 0) <= 0.08
    assert tunings["distance of partner, uncontrolled"].fraction > 0.4
    assert np.mean(tunings["interaction, controlled"].sign[: len(unplanted)] != 0) <= 0.08


def test_the_partner_adds_no_variance_to_cells_that_follow_their_own_animal(tmp_path):
    session = self_tuned.pair("trials", seed=1)
    activity = self_tuned.mixed_population(session, 10, np.random.default_rng(1))
    activity[:, :10] += session.poses[:, 0, 0, 1:].clip(50, 110) / 3
    found = analyzed(tmp_path, session, activity[:, :-10], decode=True).signals["spikes"]
    assert {row["period"]: row["partner_share"] for row in found.variance} == dict.fromkeys(
        ("whole session", "before pokes", "after drinks", "social behaviours"), 0
    )
    assert abs(found.variance[0]["partner"]) < 0.0005
    read_out = {row["position of"]: row["correlation"] for row in found.positions}
    assert list(read_out) == ["self", "partner, uncontrolled"]
    assert read_out["partner, uncontrolled"] > 0.5
    decoded = {row["decoded"]: row["score"] for row in found.decoding}
    assert decoded["interaction distance, controlled"] < 0.3 < decoded["interaction distance"]
    whole = analyzed(tmp_path, session, activity).signals["spikes"].variance[0]
    assert (whole["partner"] > 0.002, whole["partner_p"]) == (True, 0.005)


def test_cells_that_follow_one_of_two_named_cues_are_no_partner_cells(tmp_path):
    """A tone comes before some of the partner's pokes, and a light at random."""
    session = self_tuned.pair("trials", seed=3)
    rng = np.random.default_rng(0)
    times = np.arange(len(session.poses)) / FPS
    tones = np.array([time - 1 for time, *what in session.events if what == ["right", "poke"]])
    lights = np.sort(rng.uniform(0, times[-1], 2 * len(tones)))
    cues = [(time, "", "tone") for time in tones] + [(time, "", "light") for time in lights]
    session = session._replace(events=sorted(session.events + cues))
    drives = np.column_stack([6 * near(times, tones + lag, 0.7) for lag in rng.uniform(0.7, 2, 100)])
    activity = self_tuned.calcium(simulation.spikes_of(drives, rng))
    unnamed = analyzed(tmp_path, session, activity).signals["spikes"]
    assert unnamed.tunings["distance of partner"].fraction > 0.3
    named = analyzed(tmp_path, session, activity, cues=["tone", "light"]).signals["spikes"]
    assert named.tunings["distance of partner"].fraction <= 0.08
    assert named.variance[0]["partner_share"] == 0


def test_cells_for_the_distance_between_the_noses_are_found(tmp_path):
    session = self_tuned.pair("trials", seed=3)
    apart = np.linalg.norm(session.poses[:, 0, 0] - session.poses[:, 1, 0], axis=1)
    drives = np.tile(3 * (1 - apart / apart.max())[:, None], 20)
    found = analyzed(tmp_path, session, simulation.spikes_of(drives, np.random.default_rng(0)))
    assert np.mean(found.signals["spikes"].tunings["distance between noses"].sign < 0) >= 0.9


def test_slow_noise_in_many_cells_does_not_add_up_to_a_finding():
    rng = np.random.default_rng(0)

    times = np.arange(2400) * encoding.BIN_SECONDS

    def slow(columns):
        return without_drift(self_tuned.calcium(rng.normal(size=(len(times), columns)), decay=1), times)

    models = (encoding.fit_encoding(slow(600), {"x": slow(1)[:, 0]}, slow(50), times) for _ in range(5))
    assert np.mean([model.added_variance(["x"]).p for model in models]) > 0.4


@pytest.mark.slow
def test_noise_with_calcium_decay_has_no_variance_above_chance_before_pokes(tmp_path):
    session = self_tuned.pair("trials", seed=0, trials=30)
    rng = np.random.default_rng(0)
    above = 0
    for _ in range(20):
        noise = self_tuned.calcium(rng.poisson(0.2, (len(session.poses), 40)), decay=1.5)
        rows = analyzed(tmp_path, session, noise).signals["spikes"].variance
        above += next(row for row in rows if row["period"] == "before pokes")["self_share"] is not None
    assert above <= 3


def poke_cells(session, rng, cells=6, gain=3):
    """So many cells respond to every poke, and nine times as many to nothing."""
    times = np.arange(len(session.poses)) / FPS
    pokes = np.array([time for time, *what in session.events if what == ["left", "poke"]])
    drives = np.outer(gain * near(times, pokes, 0.3), np.arange(10 * cells) < cells)
    return simulation.spikes_of(drives, rng)


@pytest.mark.parametrize(("fps", "offset"), [(10, 0), (10, 1.5), (10, -4), (29 / 3, 0), (10.03, 0)])
def test_a_misplaced_or_moving_peak_is_named(tmp_path, fps, offset):
    session = self_tuned.pair("trials", seed=2)
    activity = poke_cells(session, np.random.default_rng(0))
    summary = analyzed(tmp_path, session, activity, clock=f"fps = {fps}\noffset = {offset}").summary
    notes = [text for text in summary["notes"] if "response of the signal spikes" in text]
    assert len(notes) == ((fps, offset) != (FPS, 0))
    peak = summary["signals"]["spikes"]["response_peak"]
    assert fps * peak["rate_factor"] == pytest.approx(FPS, abs=0.006)
    assert peak["first_lag"] == pytest.approx(offset, abs=0.45)


def test_cells_that_follow_nothing_say_nothing_of_the_clock(tmp_path):
    session = self_tuned.pair("trials", seed=2)
    results = analyzed(tmp_path, session, poke_cells(session, np.random.default_rng(0), gain=0))
    assert results.summary["signals"]["spikes"]["response_peak"] is None


def test_a_wrong_offset_reaches_the_terminal_and_the_report(tmp_path):
    path = write_session(tmp_path, simulate_session(30, 100, cells=20))
    text = path.read_text().split("[signals.dff]")[0]
    path.write_text(f"{text}offset = 1.4\ndecode = false\n")
    done = coop("analyze", path, "--out", tmp_path / "out", "--set", "map_frames=0", "--set", "shuffles=39")
    assert "add about -1.4 s to its offset" in done.stdout + done.stderr
    assert "The peak is not in its place" in (tmp_path / "out/report.html").read_text()
    assert (tmp_path / "out/timing_0.png").exists()


def write_unequal_trials(folder, pairs=6, cells=100):
    """Every cell responds weakly to every poke, whatever its outcome. The drug leaves far fewer correct trials."""
    rng = np.random.default_rng(0)
    times = np.arange(900 * FPS) / FPS
    entries = ""
    for pair in range(pairs):
        for day, (condition, answered) in enumerate((("saline", 0.8), ("drug", 0.2)), 1):
            pokes = np.arange(5, 890, 7.0) + rng.uniform(0, 4, 127)
            answers = pokes[rng.random(127) < answered] + 0.3
            events = [(time, name, "poke") for name, own in (("A", pokes), ("B", answers)) for time in own]
            name = f"{pair}_{day}"
            simulation.write_events(folder / f"{name}.csv", sorted(events))
            drives = 0.25 * near(times, pokes, 0.2)[:, None]
            simulation.write_array(folder / f"{name}.npy", drives + rng.normal(size=(len(times), cells)))
            entries += (
                f'[[sessions]]\npair = "P{pair}"\nday = {day}\ncondition = "{condition}"\nevents = "{name}.csv"\n'
                f'signals.a = {{ file = "{name}.npy", animal = "A", fps = {FPS}, decode = false }}\n'
            )
    (folder / "cohort.toml").write_text(f'control = "saline"\nshuffles = 199\nduration = 900\n{entries}')
    return folder / "cohort.toml"


@pytest.mark.slow
def test_shares_of_cells_are_compared_at_matched_numbers_of_trials(tmp_path):
    cohort, tables = cohort_files.measured(write_unequal_trials(tmp_path), tmp_path / "out")
    findings = {finding.name: finding for finding in group_findings(tables, cohort.comparisons, 1)}
    (test,) = (row for row in findings["conditions_cells_saline"].rows() if row["family"] == "cells")
    assert abs(test["effect"]) < 0.06
    all_trials = tables.animals.groupby("condition")["activated:correct poke"].mean()
    assert all_trials["saline"] > all_trials["drug"] + 0.3
    venn = next(panel for panel in findings["cells_drug"].panels if isinstance(panel, Venn))
    assert venn.shares[1,] == pytest.approx(venn.shares[0,], abs=0.06)
    preferring = tables.animals.filter(regex="^(activated|suppressed):correct against missed poke").mean()
    assert preferring.sum() == pytest.approx(0.05, abs=0.02)


def test_an_older_session_s_measures_of_the_partner_are_marked_as_uncontrolled():
    from coop_studies.animals.cohort.migrations import marked_as_uncontrolled

    stored = {
        "correlated:opaque distance of partner": 0.3,
        "unique share:partner after drinks": 1.0,
        "correlated:distance of self": 0.5,
    }
    assert marked_as_uncontrolled(stored) == {
        "correlated:opaque distance of partner, uncontrolled": 0.3,
        "unique share:partner after drinks, uncontrolled": 1.0,
        "correlated:distance of self": 0.5,
    }
