"""Impossible points, open arenas, and the panel that shows what was read."""

import re

import numpy as np
import pytest

from coop_analysis import Arena, DataError, pose_features, social_behaviour
from coop_studies.animals.examples.session import simulate_session, write_session
from coop_studies.animals.loading.description import describe
from coop_studies.animals.loading.experiment import Experiment
from tests.analysis.lab_files import still_poses
from tests.helpers import coop

EXAMPLE = simulate_session(12, 60, cells=3)


def load(folder, poses, old="", new=""):
    path = write_session(folder, EXAMPLE._replace(poses=poses))
    path.write_text(re.sub(old, new, path.read_text()) if old else path.read_text())
    return Experiment(*describe(path, {}))


@pytest.mark.parametrize(("part", "leap"), [(0, 35_000), (slice(None), 35_000), (0, 150)])
def test_impossible_points_are_missing_and_counted(tmp_path, part, leap):
    poses = EXAMPLE.poses.copy()
    poses[100:600:100, 0, part, 1] += leap
    experiment = load(tmp_path, poses)
    assert np.abs(experiment.behaviour.nose - EXAMPLE.poses[:, :, 0]).max() < 10
    assert [(row["impossible"], row["bridged"]) for row in experiment.missing[:2]] == [(5, 5), (0, 0)]
    assert any("outside the arena" in note and "5 frames" in note for note in experiment.notes)


def test_stated_corners_bound_the_arena(tmp_path):
    poses = EXAMPLE.poses.copy()
    poses[100, 0, :, 1] += 330 - poses[100, 0, 0, 1]
    counts = [
        load(tmp_path, poses, r"\[arena\]", f"[arena]\n{corners}").missing[0]["impossible"]
        for corners in ("", "corners = [[200, -10], [0, 310]]")
    ]
    assert counts == [0, 1]


def test_animals_may_change_sides_in_an_open_arena(tmp_path):
    poses = EXAMPLE.poses.copy()
    later = slice(len(poses) // 3, None)
    poses[later, :, :, 0] = 200 - poses[later, :, :, 0]
    with pytest.raises(DataError, match="leave out the arena's divider"):
        load(tmp_path, poses)
    changed, stayed = (
        load(tmp_path, points, r"divider = .*", "").behaviour for points in (poses, EXAMPLE.poses)
    )
    assert changed.seen.all()
    assert changed.waiting.any()
    for name in ("port_distance", "in_zone", "interaction"):
        np.testing.assert_allclose(getattr(changed, name), getattr(stayed, name), atol=1e-3)
    np.testing.assert_array_equal(changed.in_zone, load(tmp_path, EXAMPLE.poses).behaviour.in_zone)


def test_in_an_open_arena_an_approach_is_to_the_partner():
    points = still_poses()
    points[50:100] = [[[60, 200], [40, 200]], [[80, 200], [100, 200]]]  # They face each other, 20 apart.
    points[150:] = [[[60, 200], [40, 200]], [[80, 200], [60, 200]]]  # The second faces away.
    arena = Arena(None, np.array([[150, 20], [250, 20]]), np.array([[150, 300], [250, 300]]))
    nose, head, times = points[:, :, 0], points[:, :, 1], np.arange(200) / 10
    behaviour = social_behaviour(nose, head, times, (np.zeros(0), np.zeros(0)), arena)
    assert behaviour.approach[[25, 75, 175]].tolist() == [[False, False], [True, True], [True, False]]
    assert behaviour.interaction[[25, 75, 175]].tolist() == [False, True, False]
    assert np.isfinite(pose_features(nose, head, times, arena)).all()


def test_one_point_for_each_animal_is_refused_with_a_conversion_that_works(tmp_path):
    points = EXAMPLE.poses[:, :, 0]
    with pytest.raises(DataError, match="one point for each animal") as refusal:
        load(tmp_path, points)
    converted = eval(
        re.search(r"numpy\.stack.*axis=2\)", str(refusal.value))[0], {"numpy": np, "points": points}
    )
    np.testing.assert_allclose(load(tmp_path, converted).behaviour.nose[1:], points[1:], atol=1e-3)


def test_the_report_shows_what_was_read(tmp_path):
    rows = "".join(f"{9 * n + 1},fir\n{9 * n + 1.3},oak\n{9 * n + 2},\n" for n in range(20))
    (tmp_path / "a.csv").write_text(f"time,rat\n{rows}")
    options = ["--set", "where=rat=*", "--set", "duration=600", "--set", "shuffles=39"]
    assert coop("analyze", tmp_path / "a.csv", *options, "--out", tmp_path / "out").returncode == 0
    page = re.sub(r"(<[^>]*>|\s)+", " ", (tmp_path / "out/report.html").read_text())
    assert "fir and oak 20 and 20 0 0 10 stated" in page
    assert (tmp_path / "out/quality.png").is_file()
