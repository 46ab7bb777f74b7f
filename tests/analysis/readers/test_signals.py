import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from pynwb import NWBHDF5IO
from pynwb.ophys import Fluorescence

from coop_analysis import DataError, read_signal
from tests.analysis.lab_files import add_imaging, nwb_file

VALUES = np.arange(12).reshape(4, 3) + 0.5
CLOCK = np.array([1, 1.5, 2, 2.5])
TRACES = np.random.default_rng(0).normal(size=(200, 3)).round(3)
TIMES = np.arange(200) / 10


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
        ("a,b\n1,2\n3\n", "row 3: 1 fields"),
        ("a,b\n1,2\ninf,4", "not finite at sample 1"),
        ("a,b\n1,2\n,\n3,4", "row 3 is empty"),
        ("Time(s),b\n1,2\n3,4", r'Add times = "Time\(s\)" to the settings of this signal$'),
        ("3,7,12\n.5,1,2\n1,2,3\n1,2,3", "cells' names"),
        ("Unnamed: 0,a,b\n0,.1,.2\n1,.3,.1\n2,.5,.7", "'Unnamed: 0' is no cell"),
        (",0,1\n0,.1,.2\n1,.3,.1\n2,.5,.7", "'' is no cell"),
        ("a,laser\n.1,0\n.3,1\n.2,0", "'laser' holds whole numbers.*cells = "),
        ("".join(f"{row / 7},{row % 3 / 7}\n" for row in range(12)), "'number 1' only rises"),
        ("a,note\n1,ok\n2,ok", "'note' holds text.*cells = "),
        ("a,b\n", "no rows below"),
        ("a,b\n.1,.2\nx,y\n.3,.1\n.5,.6\n.2,.4", "row 3: the value 'x'"),
        (".1,.2\nx,.2\n.3,.1\n.5,.6\n.2,.4", "row 2: the value 'x'"),
        ("a,b\nx,2\n3,4\n5,6", "row 2"),
    ],
)
def test_a_damaged_table_of_signals_is_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_signal(tmp_path / "a.csv")


def test_a_pickled_array_is_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(DataError, match="as an array of numbers: it holds Python objects"):
        read_signal(tmp_path / "a.npy")


@pytest.mark.parametrize("content", [b"", b"1,2,3\n4,5,6\n", b"PK\x03\x04"])
def test_another_file_that_is_named_npy_is_said_to_be_none(tmp_path, content):
    (tmp_path / "a.npy").write_bytes(content)
    with pytest.raises(DataError, match=r"not in NumPy's \.npy format"):
        read_signal(tmp_path / "a.npy")


@pytest.mark.parametrize("gap", ["NaN", "", "NA"])
def test_a_gap_in_the_first_row_does_not_make_it_a_header(tmp_path, gap):
    (tmp_path / "a.csv").write_text(f"0.4,{gap},0.7\n.1,.2,.3\n.3,.1,.2\n")
    np.testing.assert_equal(read_signal(tmp_path / "a.csv").values[:2], [[0.4, np.nan, 0.7], [0.1, 0.2, 0.3]])


@pytest.mark.parametrize(("are_frames", "column"), [(True, [np.nan, 1, np.nan, 3]), (False, [1, 3])])
def test_empty_rows_are_what_the_user_says(tmp_path, are_frames, column):
    (tmp_path / "a.csv").write_text("a,b\n,\n1,2\n,\n3,1\n")
    np.testing.assert_equal(
        read_signal(tmp_path / "a.csv", empty_rows_are_frames=are_frames).values[:, 0], column
    )


@pytest.mark.parametrize(
    ("header", "scale", "unit"),
    [("Time Stamp (ms)", 1000, None), ("time_min", 1 / 60, None), ("t", 1000, "ms")],
)
def test_a_clock_is_read_in_its_unit(tmp_path, header, scale, unit):
    pd.DataFrame(TRACES, pd.Index(TIMES * scale, name=header), list("abc")).to_csv(tmp_path / "a.csv")
    assert read_signal(tmp_path / "a.csv", times=header, time_unit=unit).times == pytest.approx(TIMES)
    if unit is None:
        with pytest.raises(DataError, match="but time_unit is s"):
            read_signal(tmp_path / "a.csv", times=header, time_unit="s")


def test_suite2p_s_verdicts_choose_the_cells(tmp_path):
    verdicts = np.array([[1, 0.9], [0, 0.6], [1, 0.4]])
    np.save(tmp_path / "F.npy", TRACES.T)
    np.save(tmp_path / "iscell.npy", verdicts)
    scipy.io.savemat(
        tmp_path / "Fall.mat", {"F": TRACES.T, "spks": TRACES.T, "iscell": verdicts, "ops": {"fs": 10}}
    )
    for found in (read_signal(tmp_path / "F.npy"), read_signal(tmp_path / "Fall.mat", "spks")):
        np.testing.assert_equal(found, (TRACES[:, [0, 2]], ["0", "2"], None, 1))
    assert read_signal(tmp_path / "F.npy", cells=["*"]).cells == ["0", "1", "2"]


@pytest.mark.parametrize("times", [None, "Time(s)/Cell Status"])
def test_inscopix_s_rejected_cells_are_left_out(tmp_path, times):
    rows = "".join(", ".join(map(str, row)) + "\n" for row in np.column_stack([TIMES, TRACES]))
    (tmp_path / "a.csv").write_text(
        f" , C0, C1, C2\nTime(s)/Cell Status, accepted, rejected, undecided\n{rows}"
    )
    np.testing.assert_equal(
        read_signal(tmp_path / "a.csv", times=times), (TRACES[:, [0, 2]], ["C0", "C2"], TIMES, 1)
    )


def test_a_photometer_s_counters_and_other_led_are_no_signal(tmp_path):
    columns = {
        "FrameCounter": range(200),
        "Timestamp": TIMES,
        "Flags": [17, 18] * 100,
        "Region0G": TRACES[:, 0],
    }
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    for options, cause in (
        ({}, "'FrameCounter' is no cell.*cells = "),
        ({"cells": ["Region*"]}, "where = . Flags"),
    ):
        with pytest.raises(DataError, match=cause):
            read_signal(tmp_path / "a.csv", times="Timestamp", **options)
    found = read_signal(tmp_path / "a.csv", times="Timestamp", cells=["Region*"], where={"Flags": [18]})
    np.testing.assert_equal(found, (TRACES[1::2, :1], ["Region0G"], TIMES[1::2], 0))


@pytest.mark.parametrize("version", [5, 7.3])
def test_a_matlab_struct_of_any_version_is_read(tmp_path, version):
    fields = {"FiltTraces": TRACES, "RawTraces": TRACES + 1, "time": 1000 * TIMES[:, None]}
    if version == 5:
        scipy.io.savemat(tmp_path / "a.mat", {"ms": fields})
    else:
        with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
            file.create_group("ms").attrs["MATLAB_class"] = np.bytes_("struct")
            for name, value in fields.items():
                file["ms"].create_dataset(name, data=value.T).attrs["MATLAB_class"] = np.bytes_("double")
        with (tmp_path / "a.mat").open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    found = read_signal(tmp_path / "a.mat", "ms.FiltTraces", "ms.time", time_unit="ms")
    np.testing.assert_allclose(np.column_stack([found.values, found.times]), np.column_stack([TRACES, TIMES]))
    with pytest.raises(DataError, match="holds ms.FiltTraces, ms.RawTraces"):
        read_signal(tmp_path / "a.mat")


def test_nwb_s_traces_and_sorted_spikes_are_read(tmp_path):
    content = nwb_file()
    content.add_unit(spike_times=[0.01, 0.02, 0.35], obs_intervals=[[0.0, 1.0]], id=7)
    content.add_unit(spike_times=[0.15], obs_intervals=[[0.0, 0.2]], id=9)
    module, regions = add_imaging(content)
    regions.add_column("iscell", "")
    for verdict in (1.0, 0.0, 1.0):
        regions.add_roi(image_mask=np.ones((2, 2)), iscell=[verdict, 0.5])
    rois = regions.create_roi_table_region("", region=[0, 1, 2])
    module.add(Fluorescence()).create_roi_response_series(
        name="dff", data=TRACES, rois=rois, unit="a.u.", conversion=2.0, starting_time=5.0, rate=10.0
    )
    with NWBHDF5IO(tmp_path / "a.nwb", "w") as file:
        file.write(content)
    np.testing.assert_equal(
        read_signal(tmp_path / "a.nwb", "dff"), (2 * TRACES[:, [0, 2]], ["0", "2"], 5 + TIMES, 1)
    )
    counts = [[2, 0], [0, 1], [0, np.nan], [1, np.nan]]
    np.testing.assert_equal(
        read_signal(tmp_path / "a.nwb", "units", fps=10), (counts, ["7", "9"], [0.05, 0.15, 0.25, 0.35], 0)
    )
    for variable, cause in ((None, "ophys/Fluorescence/dff, units. Name one"), ("units", "Give fps")):
        with pytest.raises(DataError, match=cause):
            read_signal(tmp_path / "a.nwb", variable)


@pytest.mark.parametrize("name", ["m1_{}.npy", "{}_m1.npy"])
def test_renamed_suite2p_files_keep_their_own_companions(tmp_path, name):
    raw = np.random.default_rng(0).gamma(2, 1, (3, 50))
    for pattern, neuropil, marks in (("{}.npy", raw, [0, 1, 0]), (name, raw / 2, [1, 0, 1])):
        for stem, values in {"F": raw, "Fneu": neuropil, "iscell": np.c_[marks, marks]}.items():
            np.save(tmp_path / pattern.format(stem), values)
    found = read_signal(tmp_path / name.format("F"))
    assert found.cells == ["0", "2"]
    np.testing.assert_allclose(found.values, 0.65 * raw[[0, 2]].T)
    np.save(tmp_path / "m2_F.npy", raw)
    with pytest.raises(DataError, match="may be of another recording"):
        read_signal(tmp_path / "m2_F.npy")
