import pytest

from coop_analysis import DataError, read_events


def session(tmp_path, text, **keys):
    (tmp_path / "events.csv").write_text(text)
    return read_events(tmp_path / "events.csv", **keys).sessions[0]


@pytest.mark.parametrize("owner", ["", "box", "fir"])
def test_cues_need_no_animal(tmp_path, owner):
    text = f"time,animal,event\n1,{owner},tone\n2,fir,lick\n3,oak,lick\n9,{owner},tone\n"
    found = session(tmp_path, text, cue="Tone")
    assert found.cues.tolist() == [1, 9]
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
    assert session(tmp_path, text, cue="Begin", time_unit="ms").cues.tolist() == [1, 9]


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
