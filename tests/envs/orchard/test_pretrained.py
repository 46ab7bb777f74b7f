"""The populations that ship with Harvest and Cleanup."""

import pytest

from coop_envs import TASKS, play


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("harvest_team_10", 480, 560),
        ("harvest_selfish_10", 55, 90),
        ("cleanup_team_10", 2900, 3200),
        ("cleanup_selfish_10", 1200, 1750),
    ],
)
def test_a_population_eats_what_the_manual_says(name, least, most):
    assert least < play(name.partition("_")[0], [name], 8).scores()["team_apples"] < most


def test_they_take_at_most_three_megabytes():
    files = [
        path for name in ("harvest", "cleanup") for path in TASKS[name].pretrained.rglob("*.safetensors")
    ]
    assert len(files) == 8
    assert sum(path.stat().st_size for path in files) < 3e6
