import pytest

from coop_analysis import DataError, read_events


def session(tmp_path, text, **keys):
    (tmp_path / "events.csv").write_text(text)
    return read_events(tmp_path / "events.csv", **keys).sessions[0]


@pytest.mark.parametrize("owner", ["", "box", "fir"])
def test_cues_need_no_animal(tmp_path, owner):
    text = f"time,animal,event\n1,{owner},tone\n2,fir,lick\n3,oak,lick\n9,{owner},tone\n"
    found = session(tmp_path, text, cue="Tone")
    assert found.cue_times.tolist() == [1, 9]
    assert found.animals == ("fir", "oak")
    assert [times.tolist() for times in found.times] == [[2], [3]]


@pytest.mark.parametrize(
    "text",
    [
        "time,animal,Begin\n2000,fir,1000\n3000,oak,1000\n9500,oak,9000\n",
        "fir,oak,Begin\n2000,3000,1000\n,9500,9000\n",
    ],
)
def test_a_column_of_trial_starts_gives_cues(tmp_path, text):
    assert session(tmp_path, text, cue="Begin", time_unit="ms").cue_times.tolist() == [1, 9]


def test_an_unknown_cue_is_refused(tmp_path):
    with pytest.raises(DataError, match="no event type or column 'tone'"):
        session(tmp_path, "time,animal\n2,fir\n3,oak\n", cue="tone")


def test_a_stated_duration_gives_the_span(tmp_path):
    text = "time,animal\n20,fir\n30,oak\n"
    assert session(tmp_path, text).span == (20, 30)
    assert session(tmp_path, text, duration=60).span == (0, 60)
    assert session(tmp_path, text, duration="events").duration == 10
    assert session(tmp_path, text, duration=15).span == (20, 35)
    with pytest.raises(DataError, match="duration is 5 s"):
        session(tmp_path, text, duration=5)


@pytest.mark.parametrize("cue", [["tone", "light"], "*t*"])
@pytest.mark.parametrize("columns", [None, "animal=content"])
def test_types_of_cue_are_kept_apart(tmp_path, cue, columns):
    text = "time,animal,event\n1,,tone\n2,fir,a\n3,oak,a\n9,,light\n12,,tone\n"
    if columns:
        text = "time,content\n1,tone\n2,fir\n3,oak\n9,light\n12,tone\n"
    found = session(tmp_path, text, cue=cue, columns=columns)
    assert {name: times.tolist() for name, times in found.cues.items()} == {"tone": [1, 12], "light": [9]}


def test_a_session_that_lacks_its_cue_is_refused(tmp_path):
    text = (
        "time,animal,event,day\n1,,tone,1\n2,fir,poke,1\n3,oak,poke,1\n1,,CS,2\n2,fir,poke,2\n3,oak,poke,2\n"
    )
    with pytest.raises(DataError, match="session '2' lacks the cue tone"):
        session(tmp_path, text, cue="tone")
    assert session(tmp_path, text, cue=["tone", "CS"]).cue_times.tolist() == [1]
    with pytest.raises(DataError, match="session '2' lacks the cue tone"):
        session(tmp_path, text + "4,,CS,1\n", cue=["tone", "CS"])


def test_where_keeps_a_cue_with_a_blank_and_refuses_to_drop_one(tmp_path):
    text = "time,animal,event,Box\n1,,tone,{}\n2,fir,poke,1\n3,oak,poke,1\n"
    assert session(tmp_path, text.format(""), cue="tone", where={"Box": 1}).cue_times.tolist() == [1]
    with pytest.raises(DataError, match="every row of the cue tone"):
        session(tmp_path, text.format("rig"), cue="tone", where={"Box": 1})


@pytest.mark.parametrize(("start", "end"), [("1", "0"), ("down", "up")])
def test_a_log_of_presses_and_releases_is_offered_its_presses(tmp_path, start, end):
    presses = [(10 * step + 3, ("fir", "oak")[step % 2]) for step in range(8)]
    text = "time,animal,value\n" + "".join(f"{t},{a},{start}\n{t + 1},{a},{end}\n" for t, a in presses)
    with pytest.raises(DataError, match=f"--set 'where=value={start}'. Otherwise"):
        session(tmp_path, text)
    assert session(tmp_path, text, where={"value": start}).times[0].tolist() == [3, 23, 43, 63]


@pytest.mark.parametrize(("name", "length"), [("Len", 60000), ("Len (min)", 1)])
def test_a_column_of_lengths_has_the_times_unit_unless_it_names_its_own(tmp_path, name, length):
    text = f"time,animal,{name}\n2000,fir,{length}\n3000,oak,{length}\n"
    assert session(tmp_path, text, time_unit="ms", columns={"duration": name}).duration == 60
