import numpy as np
import pandas as pd
import pytest
import scipy.io
import sleap_io
from sleap_io.io.nwb_predictions import write_nwb

from coop_analysis import DataError, read_poses, read_signal

VALUES, CLOCK = np.arange(12).reshape(4, 3) + 0.5, np.array([1, 1.5, 2, 2.5])


@pytest.fixture
def points():
    """Three tracks: one whole but for a gap, and two fragments of the other animal."""
    array = np.random.default_rng(0).uniform(1, 99, (12, 3, 2, 2)).round(2)
    array[:2], array[5, 0, 1], array[7:, 1], array[:8, 2] = np.nan, np.nan, np.nan, np.nan
    return array


def write_poses(path, points, **options):
    if path.suffix == ".csv":  # as DeepLabCut predicts
        names = [["model"], ["a", "b", "c"], ["head", "nose"], ["x", "y", "likelihood"]]
        columns = pd.MultiIndex.from_product(names, names=["scorer", "individuals", "bodyparts", "coords"])
        pd.DataFrame(
            np.pad(points, [(0, 0)] * 3 + [(0, 1)], constant_values=0.9).reshape(12, -1), columns=columns
        ).to_csv(path)
        return
    skeleton, video, tracks = (
        sleap_io.Skeleton(["head", "nose"], [("head", "nose")], name="mouse"),
        sleap_io.Video("a.mp4"),
        [sleap_io.Track(n) for n in "abc"],
    )

    def instances(frame):
        seen = [(own, track) for own, track in zip(frame, tracks, strict=True) if np.isfinite(own).any()]
        return [
            sleap_io.PredictedInstance.from_numpy(own, skeleton, np.full(2, 0.9), 0.9, track)
            for own, track in seen
        ]

    labels = sleap_io.Labels(
        [
            sleap_io.LabeledFrame(video, index, instances(points[index]))
            for index in range(12)
            if instances(points[index])
        ]
    )
    (sleap_io.save_analysis_h5 if path.suffix == ".h5" else sleap_io.save_file)(labels, str(path), **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.slp", {}),
        ("a.h5", {"preset": "matlab"}),
        ("a.h5", {"preset": "standard"}),
        ("a.nwb", {}),
        ("a.csv", {}),
    ],
)
def test_poses_load_with_their_gaps_and_their_frame_numbers(tmp_path, points, name, options):
    if name == "a.nwb":  # its writer needs a pose in every frame
        points[:2, 0] = 5
    write_poses(tmp_path / name, points, **options)
    poses = read_poses(tmp_path / name)
    assert (poses.tracks, poses.parts) == (["a", "b", "c"], ["head", "nose"])
    np.testing.assert_allclose(poses.points, points, atol=1e-4)
    assert np.isnan(read_poses(tmp_path / name, min_confidence=0.95).points).all()


def test_fragments_are_joined_only_as_the_user_chooses(tmp_path, points):
    write_poses(tmp_path / "a.slp", points)
    poses = read_poses(tmp_path / "a.slp")
    assert np.isnan(poses.part("nose", [["a"], ["b", "c"]])[:, 1, 0]).nonzero()[0].tolist() == [0, 1, 7]
    for part, animals, cause in [
        ("nose", [["a", "b"], ["c"]], "cannot be one animal: both are in frame 2"),
        ("nose", [["a"], ["a"]], "'b' .5 frames, 2 to 6."),
        ("snout", [["a"], ["b"]], "It has: head, nose"),
    ]:
        with pytest.raises(DataError, match=cause):
            poses.part(part, animals)
    (tmp_path / "cut.slp").write_bytes((tmp_path / "a.slp").read_bytes()[:500])
    with pytest.raises(DataError, match="cannot read poses from"):
        read_poses(tmp_path / "cut.slp")


def test_signals_load_from_every_format(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    scipy.io.savemat(tmp_path / "a.mat", {"dff": VALUES.T, "t": CLOCK})
    pd.DataFrame(VALUES).to_csv(tmp_path / "numbered.csv", index=False)
    np.savetxt(tmp_path / "bare.csv", VALUES, delimiter=",")
    pd.DataFrame(VALUES, pd.Index(CLOCK, name="t"), list("xyz")).to_csv(
        tmp_path / "a.csv", sep=";", decimal=",", encoding="utf-8-sig"
    )
    for name in ("a.npy", "numbered.csv", "bare.csv"):
        assert np.array_equal(read_signal(tmp_path / name).values, VALUES)
    for found in (
        read_signal(tmp_path / "a.mat", times="t", cells_in_rows=True),
        read_signal(tmp_path / "a.csv", times="t"),
    ):
        np.testing.assert_equal((found.values, found.times), (VALUES, CLOCK))
    assert found.cells == ["x", "y", "z"]
    for name, options, cause in [
        ("a.mat", {}, "Say cells_in_rows"),
        ("a.mat", {"variable": "x"}, "holds dff, t"),
        ("a.csv", {}, "'t' is no cell"),
    ]:
        with pytest.raises(DataError, match=cause):
            read_signal(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3,\n5,6", "row 3: the value ''"),
        ("a,b\n1,2\n3\n", "row 3: 1 cells"),
        ("a,b\n1,2\nnan,4", "not finite at sample 1"),
        ("a,b\n1,2\n,\n3,4", "row 3 is empty"),
        ("Time(s),b\n1,2\n3,4", "is no cell"),
        ("3,7,12\n.5,1,2\n1,2,3\n1,2,3", "cells' names"),
        ("a,b\nx,2\n3,4\n5,6", "row 2"),
    ],
)
def test_a_damaged_table_of_signals_is_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_signal(tmp_path / "a.csv")


def test_a_pickled_array_is_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(DataError, match="as an array of numbers"):
        read_signal(tmp_path / "a.npy")


def test_nwb_frames_do_not_drift_when_their_times_are_rounded(tmp_path):
    array = np.random.default_rng(0).uniform(1, 99, (600, 1, 2, 2))
    skeleton, track = (
        sleap_io.Skeleton(["head", "nose"], [("head", "nose")], name="mouse"),
        sleap_io.Track("a"),
    )
    poses = [sleap_io.PredictedInstance.from_numpy(own[0], skeleton, np.ones(2), 1, track) for own in array]
    video = sleap_io.Video("a.mp4")
    labels = sleap_io.Labels(
        [sleap_io.LabeledFrame(video, frame, [pose]) for frame, pose in enumerate(poses)]
    )
    stamps = {"video_timestamps": (np.arange(600) / 30).round(3)}
    write_nwb(labels, str(tmp_path / "a.nwb"), pose_estimation_metadata=stamps)
    np.testing.assert_allclose(read_poses(tmp_path / "a.nwb").points, array)
