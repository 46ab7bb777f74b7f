"""Event logs in the layouts of real rigs: each is read right, or refused with a way on that works."""

import numpy as np
import pandas as pd
import pytest
from pynwb import NWBHDF5IO

from coop_analysis import DataError, read_events
from tests.analysis.lab_files import nwb_file

RNG = np.random.default_rng(0)
FIR, OAK = np.sort(RNG.uniform(0, 9000, (2, 60)).round(2))
LOG = pd.DataFrame({"time": np.r_[FIR, OAK], "animal": np.repeat(["fir", "oak"], 60)}).sort_values("time")


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        pd.DataFrame(table).to_csv(tmp_path / "a.csv", index=False)
        return read_events(tmp_path / "a.csv", **options)

    return read


def assert_clean(table, start=0):
    (session,) = table.sessions
    np.testing.assert_allclose(np.array(session.times) - start, [FIR, OAK], atol=1e-3)


@pytest.mark.parametrize("unit", [None, "s"])
@pytest.mark.parametrize("trial_seconds", [15, 300, 900])
def test_a_clock_that_starts_with_each_trial_is_refused_and_the_session_s_is_read(read, trial_seconds, unit):
    moments = pd.Timestamp("2026-02-03 10:00") + pd.to_timedelta(LOG["time"], unit="s").dt.round("ms")
    log = {"PC-TIME": moments, "BPOD-INITIAL-TIME": LOG["time"] % trial_seconds, "+INFO": LOG["animal"]}
    with pytest.raises(DataError, match="the clock starts again.*--columns time=NAME"):
        read(log, columns="time=BPOD-INITIAL-TIME,animal=+INFO", time_unit=unit)
    assert_clean(read(log, columns="time=PC-TIME,animal=+INFO"), 36_000)


@pytest.mark.parametrize("unit", [None, "s"])
@pytest.mark.parametrize("form", ["wide", "long"])
def test_intervals_are_no_times(read, form, unit):
    wide = pd.DataFrame({"fir": np.diff(FIR), "oak": np.diff(OAK)})
    with pytest.raises(DataError, match="no rising times.*Add intervals up"):
        read(wide if form == "wide" else wide.melt(var_name="animal", value_name="time"), time_unit=unit)


@pytest.mark.parametrize("columns", [None, "Attempts,Rewarded,ignore=Day"])
def test_daily_totals_are_no_times(read, columns):
    counts = np.random.default_rng(1).integers(50, 500, (2, 14))
    with pytest.raises(DataError, match="no rising times"):
        read({"Day": range(1, 15), "Attempts": counts[0], "Rewarded": counts[1]}, columns=columns)


def test_shuffled_rows_of_two_columns_are_one_session(read):
    assert_clean(read(pd.DataFrame({"fir": FIR, "oak": OAK}).sample(frac=1, random_state=0)))


def test_where_picks_the_animals_out_of_the_events_names(read):
    pokes = LOG.assign(type="event", animal=LOG["animal"] + "_poke")
    exits = pokes.assign(time=pokes["time"] + 0.2, animal=pokes["animal"] + "_out")
    states = pd.DataFrame({"time": [0.0, 4000.0], "animal": "waiting", "type": "state"})
    log = pd.concat([pokes, exits, states]).sort_values("time").rename(columns={"animal": "content"})
    with pytest.raises(DataError, match="5 animals, not 2.*--set 'where=content=A,B'"):
        read(log, columns="animal=content", event="event")
    table = read(log, columns="animal=content", where={"content": ["fir_poke", "oak_poke"]}, cue="waiting")
    assert_clean(table)
    assert table.sessions[0].cue_times.tolist() == [0, 4000]
    with pytest.raises(DataError, match="no row that where asks for. Its content holds: waiting"):
        read(log, columns="animal=content", where={"content": "lick"})


def test_where_leaves_out_rows_without_an_animal(read):
    log = pd.concat([LOG, pd.DataFrame({"time": [9100.0, 9200.0], "animal": ["", "NA"]})])
    with pytest.raises(DataError, match=r"row 122: the animal is missing.*'where=animal=\*'"):
        read(log)
    table = read(log, where={"animal": "*"})
    assert_clean(table)
    assert table.notes == ["2 rows do not fit where, and are left out."]


def test_where_picks_one_box_with_its_own_cues(read):
    tones = pd.DataFrame({"time": [5.0, 7.0], "event": "tone", "Box": [1, 2]})
    log = pd.concat([LOG.assign(event="poke", Box=1), LOG.assign(event="poke", Box=2), tones])
    table = read(log, where={"box": 2.0}, cue="tone")
    assert_clean(table)
    assert table.sessions[0].cue_times.tolist() == [7]


def test_columns_of_durations_beside_named_ones_raise_no_doubt(read):
    durations = {f"hold {n}": np.random.default_rng(n).uniform(0, 2, 60).round(4) for n in range(4)}
    assert_clean(read({"fir_pull": FIR, "oak_pull": OAK, **durations}, columns="fir_pull,oak_pull"))


def test_a_column_gives_each_session_its_length(read):
    log = pd.concat([LOG.assign(session=day, **{"Length (min)": 60 * day}) for day in (3, 4)])
    sessions = read(log, columns="duration=Length (min)").sessions
    assert [session.span for session in sessions] == [(0, 10_800), (0, 14_400)]


def test_nwb_s_table_of_trials_holds_events(tmp_path):
    content = nwb_file()
    for name in ("fir", "oak"):
        content.add_trial_column(name, "")
    for fir, oak in zip(FIR, OAK, strict=True):
        content.add_trial(
            start_time=min(fir, oak) - 1, stop_time=max(fir, oak), fir=fir, oak=oak, tags=["a", "b"]
        )
    with NWBHDF5IO(tmp_path / "a.nwb", "w") as file:
        file.write(content)
    table = read_events(tmp_path / "a.nwb", columns="fir,oak", cue="start_time")
    assert_clean(table)
    np.testing.assert_allclose(table.sessions[0].cue_times, np.minimum(FIR, OAK) - 1)
    with pytest.raises(DataError, match="no table of intervals 'pokes', but: trials"):
        read_events(tmp_path / "a.nwb", sheet="pokes")
