"""Poses and signals with the flaws of real data."""

import json

import numpy as np
import pandas as pd
import pytest

from coop_analysis import DataError
from coop_studies.animals.examples.session import FPS, simulate_session, write_session
from coop_studies.animals.loading.description import describe
from coop_studies.animals.loading.experiment import Experiment
from coop_studies.animals.results import analyze_session
from tests.analysis.lab_files import ANIMALS, dlc_table, still_poses, write_nwb_poses
from tests.helpers import assert_refused, coop

QUICK = {"map_frames": 0, "shuffles": 199, "decoding_runs": 2, "decoding_shuffles": 9}
EXAMPLE = simulate_session(cells=10)
TIMES = np.arange(len(EXAMPLE.poses)) / FPS
SPIKES = 'file = "spikes.npy"\nanimal = "left"\nfps = 15'


def written(folder, session=EXAMPLE, fps=FPS, edits=(), poses=True, signal=True, decode=False):
    path = write_session(folder, session, fps)
    top, rest = path.read_text().split("[signals.dff]")[0].split("[pose]")
    pose, spikes = rest.split("[signals.spikes]")
    text = (
        top + f"[pose]{pose}" * poses + f"[signals.spikes]{spikes}decode = {str(decode).lower()}\n" * signal
    )
    for old, new in dict(edits).items():
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return path


def analyzed(path):
    return analyze_session(Experiment(*describe(path, QUICK)))


def counts(results):
    decisions = [value for row in results.pose.decisions for value in row.values() if isinstance(value, int)]
    return [row["bouts"] for row in results.pose.social] + decisions


def decoded(results):
    return {row["decoded"]: row for row in results.signals["spikes"].decoding}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return analyzed(written(tmp_path_factory.mktemp("clean"), signal=False))


@pytest.mark.parametrize("scale", [4, 0.001])
def test_other_pixels_give_the_same_bouts(tmp_path, clean, scale):
    points = [[100, 0], [100, 300], [50, 10], [150, 10], [50, 290], [150, 290]]
    edits = {str(point): str([scale * value for value in point]) for point in points}
    found = analyzed(
        written(tmp_path, EXAMPLE._replace(poses=scale * EXAMPLE.poses), edits=edits, signal=False)
    )
    assert counts(found) == counts(clean)
    assert counts(clean)[:3] == [42, 16, 42]


def test_a_length_that_is_given_is_not_scaled(tmp_path):
    edits = {"[arena]": "[thresholds]\ntouch_distance = 9\n[arena]", "290]": "570]"}
    limits = analyzed(written(tmp_path, edits=edits, signal=False)).pose.behaviour.limits
    assert (limits.touch_distance, limits.approach_distance) == (9, 24)


def test_twice_the_frame_rate_gives_the_same_bouts(tmp_path, clean):
    found = analyzed(written(tmp_path, simulate_session(cells=1, fps=30), 30, signal=False))
    assert counts(found) == pytest.approx(counts(clean), rel=0.1)


def test_frames_missing_at_random_are_bridged_and_counted(tmp_path, clean):
    poses = EXAMPLE.poses.copy()
    lost = np.random.default_rng(0).random(poses.shape[:2]) < 0.05
    poses[lost] = np.nan
    found = analyzed(written(tmp_path, EXAMPLE._replace(poses=poses), signal=False))
    assert counts(found) == pytest.approx(counts(clean), rel=0.1)
    assert found.summary["missing"][0]["bridged"] == lost[:, 0].sum()


def test_a_lost_partner_is_left_out(tmp_path):
    gone = (TIMES >= 200) & (TIMES < 1100)
    poses = EXAMPLE.poses.copy()
    poses[gone, 1] = np.nan
    found = analyzed(written(tmp_path, EXAMPLE._replace(poses=poses)))
    assert found.summary["missing"][1]["left_out"] == gone.sum()
    joint = found.pose.bouts.query("behaviour != 'approach'")
    assert ((joint["end"] <= 200) | (joint["start"] >= 1100)).all()
    # Interpolated, the partner's place would explain a sixth as much, and the time would dilute the rates.
    assert found.signals["spikes"].variance[0]["partner"] > 0.012
    assert found.pose.social[2]["bouts_per_minute"] == pytest.approx(2, abs=0.7)


@pytest.mark.parametrize("change", ["rate", "bleaching", "drift"])
def test_cells_that_ignore_behaviour_pass_one_time_in_twenty(tmp_path, change):
    session = simulate_session(40, 300, cells=1, fps=5)
    times = np.arange(len(session.poses))[:, None] / 5
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(len(times), 600))
    cells = {
        "rate": rng.poisson(np.where(times < session.starts[-1], 0.2, 0.4), noise.shape),
        "bleaching": (0.7 + 0.3 * np.exp(-times / 300)) * (1 + 0.03 * noise),
        "drift": noise + 0.05 * rng.normal(size=noise.shape).cumsum(axis=0) + np.sin(times / 100),
    }
    found = analyzed(written(tmp_path, session._replace(spikes=cells[change]), 5)).signals["spikes"]
    fractions = {test: tuning.fraction for test, tuning in found.tunings.items()}
    assert {"correct poke", "opaque poke", "waiting", "opaque distance of self"} <= fractions.keys()
    assert max(fractions.values()) <= 0.08, fractions
    # The controlled tests of the partner err on the safe side.
    exact = [share for test, share in fractions.items() if not test.endswith((", controlled", "of partner"))]
    assert min(exact) >= 0.02, fractions


def test_decoding_across_epochs_has_a_control_that_shows_a_change_of_rate(tmp_path):
    rates = np.where(EXAMPLE.starts[-1] > TIMES, 0.2, 0.6)[:, None]
    spikes = np.random.default_rng(0).poisson(rates, (len(TIMES), 20))
    rows = decoded(analyzed(written(tmp_path, EXAMPLE._replace(spikes=spikes), poses=False, decode=True)))
    across = rows["correct poke against opaque poke"]
    assert min(across["score"], across["chance"], across["control"]) > 0.95
    assert "control" not in rows["correct poke against missed poke"]


@pytest.mark.parametrize("form", ["clock", "nan", "times_file"])
def test_a_signal_s_gap_is_left_out_and_counted(tmp_path, form):
    kept = (TIMES < 300) | (TIMES >= 900)
    spikes = np.where(kept[:, None], EXAMPLE.spikes, np.nan)
    edits = {}
    if form != "nan":
        spikes = spikes[kept]
        table = pd.DataFrame(spikes, pd.Index(1000 * TIMES[kept], name="Time Stamp (ms)")).add_prefix("c")
        table.to_csv(tmp_path / "a.csv")
        source = 'file = "a.csv"' if form == "clock" else 'file = "spikes.npy"\ntimes_file = "a.csv"'
        edits = {SPIKES: f'{source}\nanimal = "left"\ntimes = "Time Stamp (ms)"'}
    found = analyzed(
        written(tmp_path, EXAMPLE._replace(spikes=spikes), edits=edits, poses=False, decode=True)
    )
    lost = sum(300 < time < 900 for time, *kind in EXAMPLE.events if kind == ["left", "poke"])
    expected = {"frames": len(TIMES), "left_out": 9000, "bridged": 0, "pokes_left_out": lost}
    assert expected.items() <= found.summary["missing"][0].items()
    assert decoded(found)["correct poke against opaque poke"]["bouts"] < 50
    assert found.signals["spikes"].tunings["correct poke"].sign[0] == 1


def test_one_cell_s_long_gap_costs_that_cell_and_not_the_frames(tmp_path):
    spikes = EXAMPLE.spikes.copy()
    spikes[:9000, 3] = spikes[:, 4] = spikes[20:23, 5] = np.nan
    found = analyzed(written(tmp_path, EXAMPLE._replace(spikes=spikes), poses=False))
    assert found.signals["spikes"].cells == list("01256789")
    assert {"bridged": 3, "left_out": 0}.items() <= found.summary["missing"][0].items()


def test_frames_padded_with_zeros_are_missing_in_traces_and_not_in_counts(tmp_path):
    for floor, left_out in ((0.3, 500), (0, 0)):
        spikes = EXAMPLE.spikes + floor
        spikes[1000:1500] = 0
        found = analyzed(written(tmp_path, EXAMPLE._replace(spikes=spikes), poses=False))
        assert found.summary["missing"][0]["left_out"] == left_out


def test_misses_with_the_partner_at_its_port_are_left_out(tmp_path):
    poses = EXAMPLE.poses.copy()
    waits_near = (poses[:, 1, 0, 1] < 40) & (EXAMPLE.starts[-1] > TIMES)
    poses[waits_near, 1, :, 1] -= poses[waits_near, 1, :1, 1] - 10
    found = analyzed(written(tmp_path, EXAMPLE._replace(poses=poses)))
    assert found.signals["spikes"].misses_left_out == found.pose.decisions[2]["failure to proceed"] == 7
    assert analyzed(written(tmp_path)).signals["spikes"].misses_left_out == 0


@pytest.mark.parametrize("stream", ["poses", "signal"])
@pytest.mark.parametrize("flaw", ["fps = 7.5", "fps = 10", "fps = 30", "ms", "min"])
def test_clocks_that_disagree_are_refused(tmp_path, stream, flaw):
    scale = {"ms": 1000, "min": 1 / 60}.get(flaw, 1)
    session = EXAMPLE._replace(events=[(time * scale, *rest) for time, *rest in EXAMPLE.events])
    edits = {"fps = 15": flaw} if scale == 1 else {}
    path = written(tmp_path, session, edits=edits, poses=stream == "poses", signal=stream == "signal")
    assert_refused(coop("analyze", path, "--out", tmp_path / "out"), "time_unit")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("clock", ["fps = 15\noffset = 4", "fps = 14"])
def test_noses_far_from_the_ports_at_pokes_are_refused(tmp_path, clock):
    with pytest.raises(DataError, match="far from its port"):
        analyzed(written(tmp_path, edits={"fps = 15": clock}, signal=False))


def test_a_stream_that_stops_early_is_analysed_where_its_clock_is_known(tmp_path):
    short = EXAMPLE._replace(spikes=EXAMPLE.spikes[:9000])
    with pytest.raises(DataError, match="give the file's duration"):
        analyzed(written(tmp_path, short, poses=False))
    with pytest.raises(DataError, match="lasts 600 s"):
        analyzed(written(tmp_path, short, edits={SPIKES: f"{SPIKES}\nduration = 1200"}, poses=False))
    path = written(tmp_path, short, edits={SPIKES: f"{SPIKES}\nduration = 600"})
    np.save(tmp_path / "poses.npy", EXAMPLE.poses[:6000])
    assert sum("outside that are left out" in note for note in analyzed(path).summary["notes"]) == 2


def lab_session(folder, file):
    pokes = "".join(
        f"{1.2 + 2.3 * n + 0.3 * seat:.1f},{ANIMALS[seat]}\n" for n in range(8) for seat in (0, 1)
    )
    (folder / "pokes.csv").write_text(f"time,animal\n{pokes}")
    (folder / "a.toml").write_text(f"""map_frames = 0
events.file = "pokes.csv"
pose = {{ file = {file}, fps = 10 }}
[arena]
divider = [[200, 0], [200, 400]]
poke_ports = {{ ash = [150, 20], elm = [250, 20] }}
water_ports = {{ ash = [150, 380], elm = [250, 380] }}
""")
    return folder / "a.toml"


def test_swapped_identities_show_no_approach_and_the_report_counts_them(tmp_path, undrawn):
    points = still_poses()
    points[100:160] = points[100:160, ::-1]
    dlc_table(points).to_csv(tmp_path / "a.csv")
    assert coop("analyze", lab_session(tmp_path, '"a.csv"'), "--out", tmp_path / "out").returncode == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert {row["seconds"] for row in summary["pose"]["social"]} == {0}
    assert [(row["crossed"], row["left_out"]) for row in summary["missing"]] == [(60, 60)] * 2
    assert "missing in 60 of 200 frames" in (tmp_path / "out/report.html").read_text()


def test_each_animal_may_have_its_own_file(tmp_path):
    table = dlc_table(still_poses())
    for animal, frames in zip(ANIMALS, (200, 190), strict=True):
        table.xs(animal, level="individuals", axis=1)[:frames].to_csv(tmp_path / f"{animal}.csv")
    nose = analyzed(lab_session(tmp_path, '{ elm = "elm.csv", ash = "ash.csv" }')).pose.behaviour.nose
    np.testing.assert_equal(nose[:190], still_poses()[:190, :, 0])
    assert np.isnan(nose[190:]).all(axis=(0, 2)).tolist() == [False, True]
    with pytest.raises(DataError, match="holds one animal.*a file for each"):
        analyzed(lab_session(tmp_path, '"ash.csv"'))


def test_a_bout_is_timed_by_the_file_s_own_clock_and_ends_at_its_gap(tmp_path):
    points = still_poses()
    points[180:190, 0, :, 0] = 197, 217
    times = np.r_[np.arange(110) / 10, 11 + 0.14 * np.arange(90)]
    times[186:] += 5
    write_nwb_poses(tmp_path / "a.nwb", points, [times, times])
    path = lab_session(tmp_path, '"a.nwb"')
    found = analyzed(path).pose.bouts[["start", "end"]].to_numpy()
    assert found == pytest.approx(np.array([[20.8, 21.5], [26.64, 27.2]]))
    path.write_text(path.read_text().replace("fps = 10", "fps = 5"))
    with pytest.raises(DataError, match="has its own clock, at 10 frames a second"):
        analyzed(path)


@pytest.mark.parametrize("mark", ["likelihood", "minus one", "held", "line"])
def test_a_lost_animal_that_the_file_gives_a_place_is_missing(tmp_path, mark):
    points = still_poses()
    lines = np.linspace(points[39, 0], points[160, 0], 122)[1:-1]
    guesses = points[40:160, 0] + [117, 0]  # at the divider
    points[40:160, 0] = {"likelihood": guesses, "minus one": -1, "held": points[39, 0], "line": lines}[mark]
    table = dlc_table(points)
    if mark == "likelihood":
        table.iloc[40:160, [2, 5]] = 0.01
    table.to_csv(tmp_path / "a.csv")
    path = lab_session(tmp_path, '"a.csv"')
    found = analyzed(path)
    assert [row["left_out"] for row in found.summary["missing"]] == [pytest.approx(120, abs=1), 0]
    assert found.pose.bouts.empty
    if mark == "likelihood":
        path.write_text(path.read_text().replace("fps = 10", "fps = 10, min_confidence = 0"))
        assert analyzed(path).summary["missing"][0]["left_out"] == 0


def test_tracks_without_jitter_or_confidence_are_kept(tmp_path):
    table = dlc_table(still_poses().round(-1) + 0.5)
    table.iloc[:, 2::3] = 0
    table.to_csv(tmp_path / "a.csv")
    assert [row["missing"] for row in analyzed(lab_session(tmp_path, '"a.csv"')).summary["missing"]] == [0, 0]


def test_a_swapped_nose_and_head_are_noted(tmp_path, clean):
    found = analyzed(written(tmp_path, edits={'["nose", "head"]': '["head", "nose"]'}, signal=False))
    noted = [sum("not swapped" in note for note in own.summary["notes"]) for own in (found, clean)]
    assert noted == [2, 0]


def test_an_open_ended_epoch_s_rates_are_over_the_session(tmp_path, undrawn):
    path = written(tmp_path, edits={"1795]": "99999]"}, poses=False, signal=False)
    assert coop("analyze", path, "--set", "shuffles=39", "--out", tmp_path / "out").returncode == 0
    rows = json.loads((tmp_path / "out/summary.json").read_text())["sessions"]
    assert [row["minutes"] for row in rows] == pytest.approx([1295 / 60, 500 / 60], rel=0.02)
