"""Poses and signals as other programs export them."""

import datetime

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from pynwb import NWBHDF5IO
from pynwb.ophys import Fluorescence

from coop_analysis import DataError, read_poses, read_signal
from tests.analysis.lab_files import add_imaging, nwb_file, still_poses

TRACES, NEUROPIL = np.random.default_rng(0).normal(size=(2, 200, 3)).round(3)
TIMES = np.arange(200) / 10
POINTS = still_poses()[:, 0]
POINTS[30:50] = np.nan


def test_any_maze_s_clock_is_read(tmp_path):
    names = [f"{part} position {axis}" for part in ("Head", "Centre") for axis in "XY"]
    clock = pd.Index([str(datetime.timedelta(seconds=time)) for time in TIMES], name="Time")
    pd.DataFrame(POINTS.reshape(200, 4), clock, names).to_csv(tmp_path / "a.csv")
    poses = read_poses(tmp_path / "a.csv")
    np.testing.assert_allclose(poses.times, TIMES)
    np.testing.assert_equal(poses.points[:, 0], POINTS)


def test_ethovision_s_title_units_and_dashes_are_read(tmp_path):
    title = '"Number of header lines:";"26";\n' + '"Setting";"value";\n' * 22 + '" ";\n'
    header = (
        '"Recording time";"X nose";"Y nose";"X center";"Y center";"Area";\n"s";"cm";"cm";"cm";"cm";"cm²";\n'
    )
    body = (
        pd.DataFrame(POINTS.reshape(200, 4), TIMES).assign(area=2).to_csv(sep=";", header=False, na_rep="-")
    )
    (tmp_path / "a.txt").write_text(title + header + body, "utf-8")
    poses = read_poses(tmp_path / "a.txt", times="Recording time")
    assert poses.parts == ["nose", "center"]
    np.testing.assert_equal((poses.points[:, 0], poses.times), (POINTS, TIMES))


@pytest.mark.parametrize(
    ("top", "options"),
    [
        ("---,Analog In. | Ch.1\nTime(s),C0\n", {"times": "Time(s)"}),
        (" , C0\nTime(s)/Cell Status, accepted\n", {}),
        ("Mouse,12\nDate,2026-01-31\n\nt,C0\ns,-\n", {"times": "t"}),
    ],
    ids=["Doric", "Inscopix with one cell", "a title and units"],
)
def test_a_signal_s_header_is_found_below_other_rows(tmp_path, top, options):
    (tmp_path / "a.csv").write_text(top + pd.DataFrame(TRACES[:, :1], TIMES).to_csv(header=False))
    np.testing.assert_equal(read_signal(tmp_path / "a.csv", **options), (TRACES[:, :1], ["C0"], TIMES, 0))


def test_a_row_of_dashes_below_the_header_is_no_frame(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c\n-,-,-\n" + pd.DataFrame(TRACES).to_csv(header=False, index=False))
    np.testing.assert_equal(read_signal(tmp_path / "a.csv").values, TRACES)


def test_a_long_table_is_refused_with_a_conversion_that_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    long = pd.DataFrame(TRACES).rename_axis(index="frame", columns="unit_id").unstack().rename("C")
    long.reset_index().to_csv("minian.csv")
    with pytest.raises(DataError, match="several rows for each frame") as refusal:
        read_signal("minian.csv", cells=["C"])
    eval(str(refusal.value).partition("convert it by ")[2], {"pandas": pd, "FILE": "minian.csv"})
    np.testing.assert_equal(read_signal("wide.csv").values, TRACES)


@pytest.mark.parametrize("variable", [None, "estimates/C", "estimates.C"])
def test_caiman_s_accepted_components_are_read(tmp_path, variable):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["estimates/C"], file["estimates/idx_components"], file["estimates/S"] = (
            TRACES.T,
            [0, 2],
            "NoneType",
        )
    np.testing.assert_equal(
        read_signal(tmp_path / "a.hdf5", variable), (TRACES[:, [0, 2]], ["0", "2"], None, 1)
    )


def test_phy_s_good_units_are_counted(tmp_path):
    np.save(path := tmp_path / "spike_times.npy", np.array([[10], [20], [150], [160], [250]], np.uint64))
    with pytest.raises(DataError, match="need Phy's spike_clusters.npy"):
        read_signal(path, fps=10)
    np.save(tmp_path / "spike_clusters.npy", [0, 0, 1, 5, 5])
    (tmp_path / "params.py").write_text("raise SystemExit\nsample_rate = 1000.0\n")
    (tmp_path / "cluster_group.tsv").write_text("cluster_id\tgroup\n0\tgood\n1\tmua\n5\tgood\n")
    expected = [[2, 0], [0, 1], [0, 1]], ["0", "5"], [0.05, 0.15, 0.25], 1
    np.testing.assert_equal(read_signal(path, fps=10), expected)
    assert read_signal(path, fps=10, where={"group": "mua"}).cells == ["1"]


def test_spike_times_under_another_name_are_no_trace(tmp_path):
    np.save(tmp_path / "unit.npy", np.abs(TRACES[:, 0]).cumsum())
    with pytest.raises(DataError, match="only rises, as times do"):
        read_signal(tmp_path / "unit.npy")


def test_suite2p_s_neuropil_is_subtracted(tmp_path):
    variables = {"F": TRACES.T, "Fneu": NEUROPIL.T, "spks": TRACES.T, "iscell": np.ones((3, 2))}
    for name, values in variables.items():
        np.save(tmp_path / name, values)
    scipy.io.savemat(tmp_path / "Fall.mat", variables)
    for source in (("F.npy", None), ("Fall.mat", "F")):
        path, variable = tmp_path / source[0], source[1]
        np.testing.assert_allclose(read_signal(path, variable).values, TRACES - 0.7 * NEUROPIL)
        np.testing.assert_allclose(read_signal(path, variable, neuropil=0.5).values, TRACES - 0.5 * NEUROPIL)
        np.testing.assert_equal(read_signal(path, variable, neuropil=0).values, TRACES)
    np.testing.assert_equal(read_signal(tmp_path / "spks.npy").values, TRACES)
    with pytest.raises(DataError, match="has no Fneu"):
        read_signal(tmp_path / "spks.npy", neuropil=0.7)


def test_an_iscell_of_another_length_is_refused(tmp_path):
    np.save(tmp_path / "F.npy", TRACES.T)
    np.save(tmp_path / "iscell.npy", np.ones((5, 2)))
    with pytest.raises(DataError, match="has 3 cells, but the marks .* are for 5"):
        read_signal(tmp_path / "F.npy")
    assert len(read_signal(tmp_path / "F.npy", cells=["*"]).cells) == 3


def write_imaging(path, columns, series, invalid=None):
    content = nwb_file()
    module, regions = add_imaging(content)
    for _ in range(3):
        regions.add_roi(pixel_mask=[(0, 0, 1.0)])
    for name, values in columns.items():
        regions.add_column(name, "", data=values)
    for name, values in series.items():
        rois = regions.create_roi_table_region("", region=[0, 1, 2])
        container = module.add(Fluorescence(name=name))
        container.create_roi_response_series(name="plane0", data=values, rois=rois, unit="a.u.", rate=10.0)
    if invalid:
        content.add_invalid_time_interval(*invalid)
    with NWBHDF5IO(path, "w") as file:
        file.write(content)
    return path


@pytest.mark.parametrize(
    ("name", "values"),
    [("keep", [True, False, True]), ("Accepted", [1, 0, 1]), ("label", ["soma", "noise", "soma"])],
)
def test_nwb_s_possible_verdicts_are_asked_about(tmp_path, name, values):
    path = write_imaging(tmp_path / "a.nwb", {name: values, "snr": [5.0, 0.0, 1.0]}, {"Fluorescence": TRACES})
    with pytest.raises(DataError, match=rf"rejected cells in: {name} \([^;]*\. Pick the cells with where"):
        read_signal(path)
    np.testing.assert_equal(
        read_signal(path, where={name: values[0]}), (TRACES[:, [0, 2]], ["0", "2"], TIMES, 1)
    )
    assert len(read_signal(path, cells=["*"]).cells) == 3


def test_nwb_s_units_are_picked_by_their_quality(tmp_path):
    content = nwb_file()
    for name in ("quality", "area"):
        content.add_unit_column(name, "")
    for unit, quality in enumerate(["good", "noise", "good"]):
        content.add_unit(spike_times=[0.1 * unit, 1.0], quality=quality, area=f"CA{unit}")
    with NWBHDF5IO(tmp_path / "a.nwb", "w") as file:
        file.write(content)
    with pytest.raises(DataError, match=r"in: quality \(good, noise\)\. Pick"):
        read_signal(tmp_path / "a.nwb", fps=10)
    assert read_signal(tmp_path / "a.nwb", fps=10, where={"quality": "good"}).cells == ["0", "2"]


def test_nwb_s_invalid_times_are_gaps(tmp_path):
    found = read_signal(write_imaging(tmp_path / "a.nwb", {}, {"Fluorescence": TRACES}, (4.95, 6.95)))
    assert np.flatnonzero(np.isnan(found.values).all(axis=1)).tolist() == list(range(50, 70))


def test_suite2p_s_neuropil_is_subtracted_in_nwb_too(tmp_path):
    series = {"Fluorescence": TRACES, "Neuropil": NEUROPIL, "Deconvolved": TRACES}
    path = write_imaging(tmp_path / "a.nwb", {"iscell": [1.0, 1.0, 1.0]}, series)
    np.testing.assert_allclose(read_signal(path, "Fluorescence/plane0").values, TRACES - 0.7 * NEUROPIL)
    np.testing.assert_equal(read_signal(path, "Deconvolved/plane0").values, TRACES)
