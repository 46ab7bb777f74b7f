"""Event tables as labs and their programs save them. Each is read right, or refused with the way on."""

import datetime
import unicodedata

import numpy as np
import openpyxl
import pytest

from coop_analysis import DataError, read_events

ASH = [14.1, 45.3, 63.8, 107.2, 131.9, 181.4, 200.2, 254.7, 277.0, 319.6, 352.5, 401.8]
ELM = [round(time + 0.3, 1) for time in ASH]
EVENTS = sorted([(time, "ash") for time in ASH] + [(time, "elm") for time in ELM])


@pytest.fixture
def read(tmp_path):
    def read(header, rows, **options):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (tmp_path / "a.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_events(tmp_path / "a.csv", **options)

    return read


def times(table):
    return [[own.tolist() for own in session.times] for session in table.sessions]


def assert_clean(table):
    assert times(table) == [[pytest.approx(ASH), pytest.approx(ELM)]]


STATES = [(who, kind, time + lag) for time, who in EVENTS for kind, lag in (("START", 0), ("STOP", 1.8))]


def test_boris_tabular_events_count_a_state_once(read):
    header = (
        "Observation id,Observation date,Description,Observation duration,Observation type,Source,Time offset (s),"
        "Media duration (s),FPS,Subject,Behavior,Behavioral category,Modifier #1,Behavior type,Time,"
        "Media file name,Image index,Image file path,Comment"
    )
    lead = "obs1,2026-01-31 10:00:00,,400,Media file(s),player #1:a.mp4;b.mp4,0,200;300,25;25"
    rows = [
        (lead, who, "nose poke", "", n // 2 % 3, kind, time, "a.mp4" if time < 200 else "b.mp4", n, "NA", "")
        for n, (who, kind, time) in enumerate(STATES)
    ]
    table = read(header, [*rows, (lead, "", "light", "", "", "POINT", 5, "a.mp4", 125, "NA", "")])
    assert_clean(table)
    assert any("24 rows mark the STOP" in note for note in table.notes)


def test_older_boris_tables_have_a_preamble_and_a_status(read):
    header = "Observation id,obs1\n\nTime offset (s),0.0\nvariable,value\nage,12\n\nTime,FPS,Subject,Behavior,Status"
    assert_clean(read(header, [(time, 25.0, who, "poke", kind) for who, kind, time in STATES]))


def test_boris_aggregated_events_have_a_session_for_each_observation(read):
    header = "Observation id,Subject,Behavior,Behavior type,Start (s),Stop (s),Duration (s)"
    by_subject = sorted(EVENTS, key=lambda event: event[1])
    rows = [(f"obs{n}", who, "poke", "STATE", time, time + 2, 2) for n in (1, 2) for time, who in by_subject]
    assert times(read(header, rows)) == [[ASH, ELM]] * 2


@pytest.mark.parametrize(
    "columns",
    ["time=AbsTime,animal=Lever", " Time = abstime, animal=LEVER", {"time": "AbsTime", "animal": "Lever"}],
)
def test_columns_name_the_roles_in_a_rig_s_log(read, columns):
    header = "Trial,Lever,AbsTime,TrialTime,Cue,AnimalID,RatID"
    rows = [
        (n // 2, 1 + n % 2, time, n % 5 / 3, n % 3, "ash-elm", n % 2) for n, (time, _) in enumerate(EVENTS)
    ]
    assert_clean(read(header, rows, columns=columns))
    with pytest.raises(DataError, match="--columns time=NAME,animal=NAME"):
        read(header, rows)


def test_sheet_and_columns_pick_from_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["frame", "=1+1"])
    sheet = book.create_sheet("Worked")
    sheet.append(["by hand"])
    sheet.append(["ash_touch", "elm_touch", None, "ash, pull", "elm_pull"])
    for a, b in zip(ASH, ELM, strict=True):
        sheet.append([a - 1, b - 1, "?", a, b])
    book.save(path := tmp_path / "a.xlsx")
    assert_clean(read_events(path, sheet="worked", columns='"ash, pull",elm_pull'))
    assert_clean(read_events(path, sheet="Worked", columns=["elm_pull", "ash, pull"]))
    for sheet, cause in ((None, "--sheet"), ("raw", "Choose from: Sheet, Worked"), ("Worked", "--columns")):
        with pytest.raises(DataError, match=cause):
            read_events(path, sheet=sheet)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"columns": "time=Abs,animal=animal"},
            "no column 'Abs' among: time, animal",
        ),
        ({"columns": "x,y"}, "no column 'x'"),
        ({"columns": "clock=time"}, "The roles are time, animal"),
        ({"columns": "time"}, "name either"),
        ({"columns": "time=time,animal=time"}, "one column twice"),
        ({"columns": "time=time,time=animal"}, "names the time twice"),
        ({"sheet": "a"}, "is no workbook"),
        ({"event": "poke"}, "--columns event=NAME"),
        ({"time_unit": "days"}, "must be s, ms, us, ns, min or h"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(read, options, cause):
    with pytest.raises(DataError, match=cause):
        read("time,animal", EVENTS, **options)


TWO_RUNS = [(run, time + 0.1 * run, who) for run in (1, 2) for time, who in EVENTS[: 28 - 4 * run]]


@pytest.mark.parametrize("name", ["Session No", "session #", "Day_nr"])
def test_a_session_s_number_is_known_by_its_name(read, name):
    assert len(read(f"{name},time,animal", TWO_RUNS).sessions) == 2


@pytest.mark.parametrize(
    "rows",
    [
        TWO_RUNS,
        sorted(TWO_RUNS, key=lambda row: row[1]),
        sorted(TWO_RUNS, key=lambda row: row[2]),
        [TWO_RUNS[n] for n in np.random.default_rng(0).permutation(len(TWO_RUNS))],
        [(f"video_{run}.mp4", time, who) for run, time, who in TWO_RUNS],
        [(run, time + 1800 * run, who) for run, time, who in TWO_RUNS],
    ],
    ids=["in blocks", "by time", "by animal", "shuffled", "text", "on one clock"],
)
def test_an_unused_column_that_may_be_a_session_is_refused_until_it_is_settled(read, rows):
    with pytest.raises(DataError, match="column 'Lauf' is not used.*--columns 'session=Lauf'.*'ignore=Lauf'"):
        read("Lauf,time,animal", rows)
    assert len(read("Lauf,time,animal", rows, columns="session=Lauf").sessions) == 2
    assert len(read("Lauf,time,animal", rows, columns="ignore=Lauf").sessions) == 1


@pytest.mark.parametrize(
    "rows",
    [
        TWO_RUNS,
        [(run if (who, time < 15) == ("ash", True) else "", time, who) for run, time, who in TWO_RUNS],
        [(n // 2, round(time % 7, 1), who) for n, (time, who) in enumerate(EVENTS)],
    ],
    ids=["sessions", "named once", "a clock for each trial"],
)
def test_a_clock_that_starts_again_is_refused_even_with_named_columns(read, rows):
    with pytest.raises(DataError, match="the clock starts again"):
        read("run,at,who", rows, columns="time=at,animal=who")


def test_an_unused_column_that_may_be_the_type_of_event_is_refused(read):
    edges = [(time, who, int(kind == "START")) for who, kind, time in STATES]
    actions = [(time, who, "poke") for time, who in EVENTS] + [(20, "ash", "drink")]
    for rows, event in ((edges, "1"), (actions, None)):
        with pytest.raises(DataError, match="--columns 'event=what'"):
            read("time,animal,what", rows)
        assert_clean(read("time,animal,what", rows, columns="event=what", event=event))


@pytest.mark.parametrize("shuffled", [False, True])
def test_columns_that_cannot_change_the_result_are_passed_over(read, shuffled):
    rng = np.random.default_rng(0)
    header = "time,animal,n,trial,block,box,lever,rewarded,hold (ms),x,note,time_ms,iti,valid,info"
    rows = [
        (
            time,
            who,
            n,
            f"T{n // 2}",
            n // 8,
            4,
            who[0],
            *rng.integers(2, size=2),
            n % 3 + 0.5,
            "late" * (n == 3),
            n,
            n // 2 * 7 % 13,
            n % 5 > 0,
            "check" * (n in (5, 12)),
        )
        for n, (time, who) in enumerate(EVENTS)
    ]
    assert_clean(read(header, [rows[n] for n in rng.permutation(len(rows))] if shuffled else rows))


@pytest.mark.parametrize("filler", ["0.000", "-1", "9999", "NaN", "NA", "#N/A", "n/a", "-"])
def test_padding_is_no_event(read, filler):
    table = read("ash,elm", [*zip(ASH, ELM, strict=True), *[(filler, filler)] * 3])
    assert_clean(table)
    assert any("left out" in note for note in table.notes)


def test_one_zero_is_padding_only_where_it_breaks_the_rise(read):
    assert_clean(read("ash,elm", [*zip(ASH, ELM, strict=True), (0, 0)]))
    assert times(read("A,B", [(0, -1), (2.5, 0), (4, 4.5)])) == [[[0, 2.5, 4], [-1, 0, 4.5]]]
    assert_clean(read("time,animal", EVENTS + [(0, "ash"), (0, "elm")] * 2))


def test_labels_may_come_before_the_animals_columns(read):
    table = read(
        "pair,session,condition,Anna,Bert",
        [("P1", "day1", "clear", 3.1, 3.4), ("P1", "day2", "clear", 9, "")],
    )
    assert times(table) == [[[3.1], [3.4]], [[9], []]]


@pytest.mark.parametrize(("header", "first"), [("k,ash", range(1, 13)), ("Lever,At", [1, 2] * 6)])
def test_a_counter_or_a_label_is_no_animal(read, header, first):
    with pytest.raises(DataError, match="may be no animal's times.*--columns"):
        read(header, zip(first, ASH, strict=True))


def test_a_stray_full_stop_makes_no_condition_of_its_own(read):
    rows = [(time, who, "clear" + "." * (n == 3)) for n, (time, who) in enumerate(EVENTS)]
    assert_clean(read("time,animal,condition", rows))


def test_unicode_forms_and_closing_zeros_make_one_label(read):
    forms = [unicodedata.normalize(form, "opaqué") for form in ("NFC", "NFD")]
    rows = [(time, who, forms[n // 12], ("1", "1.0")[n // 12]) for n, (time, who) in enumerate(EVENTS)]
    (session,) = read("time,animal,condition,session", rows).sessions
    assert (session.condition, session.session) == (forms[0], "1")


IN_MS = [(round(time * 1000), who) for time, who in EVENTS]


def test_a_clock_in_another_unit_is_converted(read):
    for header in ("Time Stamp (ms)", "time_ms", "ms", "Start [msec]"):
        assert_clean(read(f"{header},animal", IN_MS))
    assert_clean(read("time,animal", IN_MS, time_unit="ms"))
    assert_clean(read("time,animal,unit", [(*row, "ms") for row in IN_MS]))
    assert_clean(read("Time (min),animal", [(time / 60, who) for time, who in EVENTS]))
    assert_clean(read("ash_ms,elm_ms", np.array([ASH, ELM]).T * 1000))
    assert_clean(read("ash (ms),elm (s)", np.array([ASH, ELM]).T * [1000, 1]))
    for names in ("Max,Min", "rat H,rat K", "Rowan,Trialla"):
        assert_clean(read(names, zip(ASH, ELM, strict=True)))


@pytest.mark.parametrize(
    ("header", "rows", "options", "cause"),
    [
        ("time,animal", IN_MS, {}, "--set time_unit=ms"),
        ("time,animal", [(1.7e12 + time / 10, who) for time, who in IN_MS], {}, "--set time_unit=ms"),
        ("time_ms,animal", IN_MS, {"time_unit": "s"}, "is in ms, but time_unit is s"),
        ("time,animal,unit", [(*row, "ms") for row in IN_MS], {"time_unit": "s"}, "another unit"),
        ("ash (ms),elm", list(zip(ASH, ELM, strict=True)), {}, "only one of the columns"),
        ("ash_frame,elm_frame", [(3, 5), (70, 72)], {}, "counts frames"),
    ],
)
def test_a_clock_in_doubt_is_refused(read, header, rows, options, cause):
    with pytest.raises(DataError, match=cause):
        read(header, rows, **options)


def test_a_slow_clock_is_read_if_its_unit_or_its_window_says_so(read):
    for options in ({"time_unit": "s"}, {"window": 750}):
        assert times(read("time,animal", IN_MS, **options))[0][0][0] == 14_100
    sparse = [(100 * (time - 0.3) + 0.3 if who == "elm" else 100 * time, who) for time, who in EVENTS]
    assert (
        len(read("time,animal", sparse).sessions) == 1
    )  # answers within a second show that these are seconds


def session_names(read, names):
    rows = [(time, who, f'"{name}"') for name in names for time, who in EVENTS[:2]]
    return read("time,animal,session", rows).sessions


@pytest.mark.parametrize(
    "names",
    [
        ["2025-12-30", "2026-1-5", "2026-01-31"],
        ["30/12/2025", "05/01/2026", "31/01/2026"],
        ["12/30/25", "1/5/26", "1/31/26"],
        ["30.01.26", "02.02.26", "01.03.26"],
        ["30 Dec 2025", "Jan 5, 2026", "2-Feb-26"],
        ["Jan 30", "Feb 2", "March 1st"],
        ["123025", "010526", "013126"],
        ["251230", "260105", "260131"],
        ["30122025", "05012026", "31012026"],
        ["coop_20251230", "alone_20260105", "coop_20260131"],
        ["30/1", "2/2", "1/3"],
        ["2026-01-05 9:00 AM", "2026-01-05 1:00 PM", "2026-01-06 8:00 AM"],
        ["1.2", "1.10", "2.1"],
    ],
    ids=lambda names: names[0],
)
def test_sessions_are_in_the_order_of_time(read, names):
    sessions = session_names(read, [names[1], names[2], names[0]])
    assert [(session.session, session.number) for session in sessions] == list(
        zip(names, (1, 2, 3), strict=True)
    )


@pytest.mark.parametrize(
    "names", [["01/02/2026", "02/01/2026"], ["1/2", "2/1"], ["Dec 30", "Jan 5"], ["010226", "020126"]]
)
def test_dates_whose_order_is_in_doubt_are_refused(read, names):
    with pytest.raises(DataError, match="order of session .* is unclear"):
        session_names(read, names)


def test_a_workbook_s_dates_are_in_order(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["time", "animal", "session"])
    for month, (time, who) in zip((10, 10, 9, 9), EVENTS, strict=False):
        book.active.append([time, who, datetime.date(2026, month, 1)])
    book.save(tmp_path / "a.xlsx")
    assert times(read_events(tmp_path / "a.xlsx")) == [[[45.3], [45.6]], [[14.1], [14.4]]]


def test_sessions_keep_the_numbers_in_their_names(read):
    assert [session.number for session in session_names(read, ["day 10", "day 3", "day 4"])] == [3, 4, 10]
