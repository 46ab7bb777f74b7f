import openpyxl
import pytest

from coop_analysis import DataError, read_events

CLEAN = "time,animal\n1.5,A\n2.25,B\n7,A\n1300.125,B\n1400.5,A\n"
TIMES = [[1.5, 7, 1400.5], [2.25, 1300.125]]


def read(tmp_path, text, **options):
    (tmp_path / "events.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_events(tmp_path / "events.csv", **options)


def times(session):
    return [own.tolist() for own in session.times]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1300", "1.300"),
        'time,animal\n"1,5",A\n"2,25",B\n7,A\n"1300,125",B\n"1400,5",A\n',
        CLEAN.replace("1300.125", '"1,300.125"'),
        CLEAN.replace("time,animal", "Time (s), Mouse ID ").replace("7,A", "7,a"),
        "Pokes, day 3\n\n" + CLEAN.replace("\n7", "\n,\n\n7"),
        "animal,time,note\nB,1300.125,\nA,7,late\nA,1400.5\nB,2.25\nanimal,time,note\nA,1.5e0",
        ",time,animal\n0,1.5,A\n1,2.25,B\n2,7,A\n3,1300.125,B\n4,1400.5,A\n",
        "A,B\n1.5,2.25\n7,1300.125\n1400.5,\n",
        "A,B\n[ms],[ms]\n1500,2250\n7000,1300125\n1400500,\n",
        CLEAN.replace("animal\n", "animal\ns,-\n"),
        CLEAN.replace("1.5,A", "\uff11\uff0e\uff15,\uff21"),  # typed in full width
        "Start time,9,Subject,12\n" + CLEAN,
        "Cage 4\nB;A\n2,25;1,5\n1300,125;7\n;1400,5\n",
        "A,B,Remarks\n1.5,2.25,ok\n7,1300.125\n1400.5,,late\n",
        "mouse 1,mouse 2\n1.5,2.25\n7,1300.125\n1400.5\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, text):
    assert [times(session) for session in read(tmp_path, text).sessions] == [TIMES]


def test_excel_with_a_title_and_numbers_for_names(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Pokes"],
        [],
        ["Time", "Animal"],
        [1.5, 1],
        [2.25, 2],
        [7, 1.0],
        ["1300.125", 2],
        [1400.5, 1],
    ]:
        book.active.append(row)
    book.create_sheet("empty")
    book.save(tmp_path / "a.xlsx")
    (session,) = read_events(tmp_path / "a.xlsx").sessions
    assert (session.animals, times(session)) == (("1", "2"), TIMES)
    book.active.append(["=1+1", 1])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(DataError, match="field A9: its formula has no value"):
        read_events(tmp_path / "a.xlsx")
    book.active.delete_rows(9)
    book["empty"].append([1])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(DataError, match="sheets Sheet, empty"):
        read_events(tmp_path / "a.xlsx")


def test_nothing_is_dropped_silently(tmp_path):
    table = read(tmp_path, "Title\ntime,animal,event,note\n1,A,Poke\n1,A,poke\n2,B,poke\n3,A,drink,x\n")
    for words in (
        "taken for a title",
        "not used: note",
        "1 events of type 'drink'",
        "'poke' was read as 'Poke'",
        "1 events repeat",
    ):
        assert any(words in note for note in table.notes)
    assert table.sessions[0].others["drink", "A"].tolist() == [3]
    assert times(read(tmp_path, "time,animal,event\n1,A,poke\n2,B,lick\n", event="LICK").sessions[0]) == [
        [],
        [2],
    ]


def test_pairs_have_their_own_animals_and_sessions_are_in_numerical_order(tmp_path):
    rows = [f"1,{pair}{animal},{pair},day {day}" for day in (10, 2) for pair in "qp" for animal in "12"]
    sessions = read(tmp_path, "\n".join(["time,animal,pair,session", *rows])).sessions
    assert [(s.animals[0], s.session) for s in sessions] == [
        ("p1", "day 2"),
        ("p1", "day 10"),
        ("q1", "day 2"),
        ("q1", "day 10"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "9,C\n", "row 7: with 'C', the table has 3 animals"),
        ("A,B,C\n1,2,3\n", "each of two animals, but has: A, B, C"),
        (CLEAN + "soon,A\n", "row 7: the time 'soon' is not a number"),
        (CLEAN + "nan,A\n", "row 7: the time is missing"),
        (CLEAN + "00:01:02,A\n", "row 7: the time '00:01:02'"),
        ("A,B\n?,2\n3,4\n5,6\n", "row 2: the time '.' is not a number"),
        ("A,B\nx,y\n3,4\n5,6\n" + "1,2,3", "row 5: '3' has no column"),
        (CLEAN + ",A\n", "row 7: the time is missing"),
        (CLEAN + "5,\n", "row 7: the animal is missing"),
        (CLEAN.replace(".", ","), "row 2: 'A' has no column"),
        ("time;animal\n1,234;A\n17;B\n", "row 2: is the comma in '1,234' a decimal mark"),
        ("time;animal\n1,5;A\n2.5;B\n", "row 3: the time '2.5'"),
        ("A,B\n1,5000\n2,5001\n", "events.csv: the two clocks do not overlap"),
        (CLEAN.replace("time", "time (frames)"), "counts frames"),
        (CLEAN.replace("animal", "who"), "no animal column"),
        ("time,animal,event\n1,A,x\n2,B,y\n", "Name the one to score"),
        ("time,animal,session\n1,A,01/02/2026\n2,B,01/02/2026\n", "order of session"),
        ("1.5,2.5\n3.5,4.5\n", "needs a header"),
        ("trial,m1,note\n1,2.5,a\n2,7.5,b\n", "'trial' counts rows"),
        ("A,B,note\n1.5,2.5,\n7,8,\n2,2,Count\n", "row 4: 'Count' is no event"),
        ("", "needs a header"),
        ("time,animal\n", "no rows below"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_is_wrong_or_unclear_is_named(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        read(tmp_path, text)
