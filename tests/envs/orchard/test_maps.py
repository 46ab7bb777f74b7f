"""Maps and constants, as users type and save them."""

import json

import pytest

from coop_envs import InputError, cleanup, harvest
from coop_envs.core.settings import from_stored
from tests.helpers import assert_refused, coop


def test_the_default_maps_have_the_stated_cells():
    rows = harvest.Game().map.split("/")
    assert (len(rows), len(rows[0])) == (16, 22)
    centres = [(2, 7), (2, 14), (7, 2), (7, 19), (0, 0), (0, 21)]
    for row, line in enumerate(rows):
        for column, symbol in enumerate(line):
            assert (symbol == "A") == any(abs(row - r) + abs(column - c) <= 2 for r, c in centres)
    rows = cleanup.Game().map.split("/")
    assert (len(rows), len(rows[0])) == (19, 28)
    assert [cleanup.Game().map.count(symbol) for symbol in "HFSBPA"] == [68, 79, 20, 122, 19, 0]


@pytest.mark.parametrize(
    "given",
    [
        ".A./P..",
        ".A.\nP..",
        ".A.\\nP..",
        "\ufeff.A.\r\nP..\r\n\r\n",
        "\n\t.A.  \n\tP..\n   \n",
        [" A ", "P  "],
        [".A.\n", "P..\n"],
    ],
)
def test_every_way_to_write_a_map_gives_one_stored_form(given):
    assert harvest.Game(map=given, agents=1).map == ".A./P.."


def test_a_map_from_a_file_is_stored_whole(tmp_path):
    path = tmp_path / "My map.TXT"
    path.write_bytes(b"\xef\xbb\xbf.A.\r\nP..\r\n")
    game = harvest.Game(map=str(path), agents=1)
    assert game == harvest.Game(map=path, agents=1)
    path.unlink()
    assert from_stored(harvest.Game, json.dumps(game.as_json())).map == ".A./P.."


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("PA".encode("utf-16"), "map.txt", "not UTF-8"),
        (b"P" * 200_000, "map.txt", "too large"),
        (b"PA", "orchard.map", "must end in .txt"),
        (None, "map.txt", "cannot be read: No such file"),
    ],
    ids=["utf-16", "large", "suffix", "missing"],
)
def test_a_file_that_holds_no_map_is_refused(tmp_path, content, name, cause):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        harvest.Game(map=str(tmp_path / name), agents=1)


@pytest.mark.parametrize(
    ("game", "settings", "cause"),
    [
        (harvest, {"map": "PA./.Wx"}, "row 1, column 1 .* holds 'W'"),
        (harvest, {"map": "PA./..F"}, "row 1, column 2 .* holds 'F'"),
        (harvest, {"map": "P A/..."}, "row 0, column 1 .* holds ' '"),
        (harvest, {"map": "PA./.."}, "row 1, column 2 .* has 2 cells, but row 0 has 3"),
        (harvest, {"map": "AAA   \n   PPP\n"}, "row 1, column 0 .* holds ' '"),
        (harvest, {"map": "PA.\n\n..."}, "row 1, column 0"),
        (harvest, {"map": " \n"}, "no cells"),
        (harvest, {"map": 5}, "a map is text"),
        (harvest, {"map": "PA" * 51}, "limit is 100"),
        (harvest, {"map": "P.."}, "no orchard"),
        (harvest, {"map": "PQA", "agents": 2}, "agents=2 needs as many spawn cells"),
        (harvest, {"regrowth": "0,0.1"}, "four chances"),
        (harvest, {"regrowth": "0,0.1,0.2,1.5"}, "less than or equal to 1"),
        (cleanup, {"map": "PSB"}, "no river"),
        (cleanup, {"agents": 20}, "the map has 19"),
        (cleanup, {"dirt_limit": 0}, "greater than 0"),
    ],
)
def test_a_mistake_is_refused_with_its_place(game, settings, cause):
    with pytest.raises(InputError, match=cause):
        game.Game(**{"agents": 1, **settings})


def test_the_command_refuses_a_bad_map(tmp_path):
    assert_refused(coop("train", "harvest", "--set", "map=PA./.W.", "--out", tmp_path), "row 1, column 1")
