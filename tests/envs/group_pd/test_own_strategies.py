"""A user's strategy plays as it stands now, and only if the user has named it."""

import functools
import json
import math
import types

import numba
import numpy as np
import pytest

from coop_envs import InputError
from coop_envs.core.files import read_tensors, write_tensors
from coop_envs.group_pd import custom, load, simulate
from coop_envs.group_pd.settings import PRODUCT
from coop_envs.jit.kernels import kernel

c = 0.0
table = np.zeros(2)
config = types.ModuleType("config")


@numba.njit
def compiled_helper():
    return c


@kernel
def kernel_helper():
    return compiled_helper()


@numba.njit("float64(float64)")
def typed_helper(factor):
    return factor * c


config.helper = compiled_helper


def constant(value):
    def rule(level, mean, payoff, progress, chance):
        return value

    return rule


def scaled(factor, level, mean, payoff, progress, chance, offset=0.0, *, sign=1):
    return sign * factor + offset


def level_of(strategy):
    return simulate(1, strategies=[strategy], agents=2, group_size=2, games=1).cooperation[0]


@pytest.mark.parametrize(
    "strategy",
    [
        lambda level, mean, payoff, progress, chance: c,
        lambda level, mean, payoff, progress, chance: table[1],
        lambda level, mean, payoff, progress, chance: config.c,
        lambda level, mean, payoff, progress, chance: kernel_helper(),
        lambda level, mean, payoff, progress, chance: (
            config.helper() * math.cos(0) * np.sqrt(typed_helper(1) / c)
        ),
        numba.njit(lambda level, mean, payoff, progress, chance: c),
    ],
    ids=["global", "array", "module", "kernel", "helpers", "compiled"],
)
def test_a_strategy_follows_what_it_reads(strategy):
    global c
    for c in (0.25, 0.75):
        table[1] = config.c = c
        assert level_of(strategy) == c


def test_equal_content_is_compiled_once():
    assert custom.address_of(constant(0.125)) == custom.address_of(constant(0.125))


def test_closures_and_partials_play_side_by_side_and_are_saved(tmp_path):
    partials = [functools.partial(scaled, 0.5), functools.partial(scaled, 0.25, offset=1.0, sign=-1)]
    strategies = [constant(0.125), constant(0.25), *partials]
    assert list(map(level_of, strategies)) == [0.125, 0.25, 0.5, 0.75]
    simulate(3, strategies=strategies).save(tmp_path / "a")
    society = load(tmp_path / "a").population
    assert society.strategy_names == ["rule", "rule_2", "scaled", "scaled_2"]
    with pytest.raises(InputError, match="was a Python function"):
        society.advance(1)


RULE = "def saint(level, mean, payoff, progress, chance):\n    return 1\n"


@pytest.mark.parametrize("form", [["JS", "{}:saint"], "JS, {}:saint", "{}:saint+JS"])
def test_a_stored_society_runs_no_file_however_it_names_it(tmp_path, form):
    path = tmp_path / "theirs.py"
    path.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{RULE}")
    simulate(3, strategies="JS,NA").save(tmp_path / "a")
    tensors, notes = read_tensors(tmp_path / "a")
    settings = json.loads(notes["settings"]) | {
        "strategies": json.loads(json.dumps(form).replace("{}", str(path)))
    }
    write_tensors(tmp_path / "a", tensors, notes | {"settings": json.dumps(settings)})
    load(tmp_path / "a").save(tmp_path / "b")
    for name in "ab":
        society = load(tmp_path / name).population
        for play in (functools.partial(society.advance, 1), society.act):
            with pytest.raises(InputError, match="does not execute.*strategies=FILE.py:saint"):
                play()
    assert not (tmp_path / "ran").exists()


def test_a_stored_society_plays_on_with_the_same_file_named_again(tmp_path):
    (tmp_path / "mine.py").write_text(RULE)
    expected = simulate(9, strategies=f"NA,{tmp_path}/mine.py:saint").cooperation
    simulate(4, strategies=f"NA,{tmp_path}/mine.py:saint").save(tmp_path / "a")
    moved = (tmp_path / "mine.py").rename(tmp_path / "moved.py")
    assert np.array_equal(
        load(tmp_path / "a", strategies=f"{moved}:saint").population.advance(5), expected[4:]
    )
    moved.write_text(RULE.replace("1", "0"))
    with pytest.raises(InputError, match="is not the code"):
        load(tmp_path / "a", strategies=f"{moved}:saint")


def test_a_strategy_with_random_numbers_of_its_own_is_refused():
    with pytest.raises(InputError, match="draws from numpy.random"):
        simulate(1, strategies=[lambda level, mean, payoff, progress, chance: np.random.random()])


def test_a_constant_that_no_strategy_reads_gets_a_warning(caplog):
    simulate(1, strategies="JS,NA", **PRODUCT)
    simulate(1, strategies="OC-JS,NA", snob_step=0.3, hide_step=0.3)
    assert caplog.messages == ["hide_step has no effect without HIM among the strategies."]
