"""Event tables whose clock is not plain seconds from the session's start."""

import datetime

import numpy as np
import pandas as pd
import pytest

from coop_analysis import DataError, read_events


def session(seed):
    ash = np.random.default_rng(seed).uniform(5, 25, 40).cumsum().round(2)
    table = pd.DataFrame({"time": np.r_[ash, ash + 0.25].round(2), "animal": np.repeat(["ash", "elm"], 40)})
    return table.sort_values("time", ignore_index=True).assign(trial=np.arange(80) // 2)


ONE, TWO = session(0), session(1)
CLEAN = ONE[["time", "animal"]]
ASH = ONE["time"].to_numpy()[::2]
STACKED = pd.concat([ONE, TWO], ignore_index=True)
EVENING = pd.Timestamp("2026-01-31 23:55") + pd.to_timedelta(ONE["time"], unit="s").dt.round("ms")


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        pd.DataFrame(table).to_csv(tmp_path / "a.csv", index=False)
        return read_events(tmp_path / "a.csv", **options)

    return read


def assert_clean(table, start=0):
    (found,) = table.sessions
    np.testing.assert_allclose(np.array(found.times) - start, [ASH, ASH + 0.25], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("texts", "start"),
    [
        ([str(datetime.timedelta(seconds=3600 + time)) for time in ONE["time"]], 3600),
        ([f"{time // 60:02.0f}:{time % 60:05.2f}".replace(".", ",") for time in ONE["time"]], 0),
        (EVENING, 86_100),
        (EVENING.dt.tz_localize("UTC").map(pd.Timestamp.isoformat), 86_100),
    ],
    ids=["hours", "minutes", "dates", "zoned"],
)
def test_times_as_a_clock_shows_them_are_read(read, texts, start):
    assert_clean(read({"Time (min)": texts, "animal": ONE["animal"]}), start)
    assert_clean(read({"ash": list(texts)[::2], "elm": list(texts)[1::2]}, columns="ash,elm"), start)
    with pytest.raises(DataError, match="Leave out time_unit"):
        read(CLEAN.assign(time=texts), time_unit="ms")


def test_a_workbook_s_dates_and_times_are_read(tmp_path):
    CLEAN.assign(time=EVENING).to_excel(tmp_path / "a.xlsx", index=False)
    assert_clean(read_events(tmp_path / "a.xlsx"), 86_100)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["10:02", "10:03"], "hours and minutes, or minutes and seconds"),
        (["23:59:58.5", "00:00:01.5"], "row 3: the clock passes midnight"),
        (["0:00:01:12", "0:00:02:03"], "row 2: the time '0:00:01:12' cannot be read"),
        (["0:00:01", "17"], "row 3: the time '17' cannot be read"),
        (["01/02/2026 10:00:00", "01/02/2026 10:00:01"], "cannot be read. Write all times as"),
        (["2026-02-30 10:00:00", "2026-02-30 10:00:01"], "its dates cannot be read"),
    ],
)
def test_a_clock_s_text_in_doubt_is_refused(read, texts, cause):
    with pytest.raises(DataError, match=cause):
        read({"time": texts, "animal": ["ash", "elm"]})


@pytest.mark.parametrize(
    "times",
    [ONE["time"] / 60, 46_000 + ONE["time"] / 86_400],
    ids=["minutes", "a spreadsheet's days"],
)
def test_a_clock_that_is_too_quick_for_seconds_is_refused(read, times):
    with pytest.raises(DataError, match="may not be seconds.*time_unit=min"):
        read(CLEAN.assign(time=times))
    assert read(CLEAN.assign(time=times), time_unit="s").sessions


@pytest.mark.parametrize(("unit", "per_second"), [("min", 1 / 60), ("h", 1 / 3600), ("us", 1e6)])
def test_a_stated_unit_settles_it(read, unit, per_second):
    assert_clean(read(CLEAN.assign(time=ONE["time"] * per_second), time_unit=unit))


@pytest.mark.parametrize(
    "table",
    [
        STACKED[["time", "animal"]],
        STACKED,
        STACKED.sort_values("animal", kind="stable"),
        {name: own["time"].to_numpy() for name, own in STACKED.groupby("animal")},
    ],
    ids=["plain", "with trials", "by animal", "a column each"],
)
def test_sessions_that_no_column_tells_apart_are_refused(read, table):
    with pytest.raises(DataError, match=r"row (82|42): the clock starts again.*column named session"):
        read(table)


@pytest.mark.parametrize(
    "table",
    [
        CLEAN[::-1],
        CLEAN.sample(frac=1, random_state=0),
        pd.concat([CLEAN[40:], CLEAN[:40]]),
        pd.concat([CLEAN.drop([10, 11, 30, 31]), CLEAN.loc[[10, 11, 30, 31]]]),
        CLEAN.assign(rewarded=ONE["trial"] % 2).sort_values("rewarded", kind="stable"),
    ],
    ids=["backwards", "shuffled", "halves", "added later", "by outcome"],
)
def test_one_session_s_rows_may_be_in_another_order(read, table):
    assert_clean(read(table))


def test_two_boxes_in_one_log_are_refused_even_with_named_columns(read):
    table = STACKED[["time", "animal"]].assign(Box=STACKED.index // 80).sort_values("time")
    with pytest.raises(DataError, match="column 'Box' is not used"):
        read(table, columns="time=time,animal=animal")
    assert len(read(table, columns="time=time,animal=animal,pair=Box").sessions) == 2


@pytest.mark.parametrize("end", [[-987.987], [-987.987, 0, 0], [-99, -99], [65535, 65535]], ids=str)
def test_whatever_ends_a_column_s_rise_is_padding(read, end):
    assert_clean(read({"ash": [*ASH, *end], "elm": [*(ASH + 0.25), *end]}))


def test_days_on_one_clock_are_refused_until_a_column_says_that_they_are_one_session(read):
    days = pd.concat([CLEAN, CLEAN.assign(time=ONE["time"] + 86_400)])
    with pytest.raises(DataError, match="as if into 2 sessions"):
        read(days)
    assert "1 pauses of over an hour" in read(days.assign(session=1)).notes[0]


def test_a_clock_that_is_coarser_than_the_window_is_noted(read):
    assert "acts as one of 0" in read(CLEAN.assign(time=ONE["time"].round())).notes[0]
    assert read(CLEAN).notes == []
