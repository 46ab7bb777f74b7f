import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coop_envs import InputError
from coop_envs.nose_poke import Game, Hasty, NosePokeBatch, Waiter, play
from coop_envs.wrappers.parallel import parallel_env
from tests.helpers import DATA
from tests.reference.nose_poke import NosePoke

PORTS = ["poke_row", "poke_col", "water_row", "water_col"]


def recorded_trials(rows, seat):
    """A drink shows the pause of the trial that it ends, and the ports of the next."""
    starts = rows[(rows["step"] == 0) | (rows[f"drank_{seat}"] == 1)]
    pauses = [*starts[f"frozen_{seat}"][1:], 0]
    return np.column_stack([starts[[f"{port}_{seat}" for port in PORTS]], pauses]).tolist()


@pytest.mark.parametrize("condition", ["cooperative", "independent"])
def test_every_row_of_the_authors_episodes_replays(condition):
    table, replayed = pd.read_csv(DATA / "nose-poke-traces" / f"{condition}.csv"), 0
    for _, rows in table.groupby("episode"):
        first, *later = rows.to_dict("records")
        env = parallel_env("nose-poke", condition=condition, max_cycles=len(later))
        start = [[first[f"row_{seat}"], first[f"col_{seat}"]] for seat in range(2)]
        env.reset(options={"start": start, "trials": [recorded_trials(rows, seat) for seat in range(2)]})
        for row in [first, *later]:
            if row["step"]:
                _, rewards, _, _, infos = env.step({f"agent_{s}": int(row[f"action_{s}"]) for s in range(2)})
            for seat, side in enumerate(env.batch.sides[0]):
                for name in ("row", "col", *PORTS, "water_ready"):
                    assert side[name] == row[f"{name}_{seat}"]
                assert side["pause"] == row[f"frozen_{seat}"]
                if row["step"]:
                    info = infos[f"agent_{seat}"]
                    assert rewards[f"agent_{seat}"] == row[f"reward_{seat}"]
                    assert (info["poked"], info["drank"]) == (row[f"poked_{seat}"], row[f"drank_{seat}"])
                    assert (info["synchronized"], info["missed"]) == (row["synchronized"], row["missed"])
            replayed += 1
    assert replayed == len(table) > 1000


@st.composite
def episodes(draw):
    game = Game(
        condition=draw(st.sampled_from(["cooperative", "independent", "unilateral"])),
        window=draw(st.integers(0, 4)),
        see_partner=draw(st.booleans()),
        rows=draw(st.integers(4, 5)),
        columns=draw(st.integers(1, 3)),
        poke_reward=3,
        max_cycles=150,
    )
    tile = st.tuples(st.integers(0, game.rows - 1), st.integers(0, game.columns - 1))
    trial = st.tuples(tile, tile, st.integers(0, 4)).filter(lambda t: t[0] != t[1])
    trials = st.lists(trial.map(lambda t: [*t[0], *t[1], t[2]]), min_size=1, max_size=4)
    return game, {"start": [draw(tile), draw(tile)], "trials": [draw(trials), draw(trials)]}


@given(episodes(), st.integers(0, 1000))
def test_the_environment_agrees_with_the_literal_rules(case, seed):
    game, options = case
    env, literal, rng = (
        parallel_env("nose-poke", **dict(game)),
        NosePoke(game, **options),
        np.random.default_rng(seed),
    )
    env.reset(options=options)
    while env.agents:
        actions = Hasty().actions(env) if rng.random() < 0.5 else {a: rng.integers(5) for a in env.agents}
        observations, rewards, _, _, infos = env.step(actions)
        assert (list(rewards.values()), list(infos.values())) == literal.step(list(actions.values()))
        assert [o.tolist() for o in observations.values()] == [literal.observation(seat) for seat in range(2)]


def test_a_joint_success_gives_the_hand_computed_return():
    env = parallel_env(
        "nose-poke",
    )
    env.reset(options={"start": [[1, 0], [2, 0]], "trials": [[[0, 0, 1, 0, 0]]] * 2})
    rewards = [env.step({"agent_0": a, "agent_1": b})[1] for a, b in [(0, 0), (4, 0), (2, 2)]]
    assert [list(step.values()) for step in rewards] == [[-0.1, -0.1], [2, 2], [2, 2]]


def test_the_environment_and_the_batch_play_the_same_episode():
    env, returns = (
        parallel_env(
            "nose-poke",
        ),
        0,
    )
    env.reset(seed=5)
    while env.agents:
        returns += np.array(list(env.step(Waiter().actions(env))[1].values()))
    assert returns == pytest.approx(play([Waiter()] * 2, 1, seed=5).totals()["return"][0])


def test_starts_ports_and_pauses_are_uniform_on_their_ranges():
    sides = NosePokeBatch(Game(), 20_000, seed=0).sides
    ranges = {"row": range(8), "col": range(4), "poke_row": range(3), "water_row": range(4, 8)}
    for name, expected in {
        **ranges,
        **dict.fromkeys(["poke_col", "water_col", "next_pause"], range(4)),
    }.items():
        values, counts = np.unique(sides[name], return_counts=True)
        assert values.tolist() == list(expected)
        assert counts / sides.size == pytest.approx(1 / len(expected), abs=0.01)


@pytest.mark.parametrize("condition", ["cooperative", "independent", "unilateral"])
def test_an_unmotivated_agent_s_rewards_ignore_what_it_does(condition):
    game = Game(condition=condition, unmotivated=True)
    waiting, hasty = (play([player] * 2, 50, game=game).rewards for player in (Waiter(), Hasty()))
    motivated = play([Waiter()] * 2, 50, game=Game(condition=condition)).rewards
    assert np.array_equal(waiting[..., 1], hasty[..., 1])
    assert np.array_equal(waiting[..., 0], motivated[..., 0])
    assert (waiting[..., 1].mean(), waiting[..., 1].std()) == pytest.approx((0, 3**-0.5), abs=0.02)


def test_options_hold_for_one_episode():
    env, ports = (
        parallel_env(
            "nose-poke",
        ),
        set(),
    )
    env.reset(seed=0, options={"trials": [[[7, 3, 0, 0, 0]]] * 2})
    assert env.batch.sides["poke_row"].tolist() == [[7, 7]]
    for _ in range(30):
        env.reset()
        ports |= set(env.batch.sides["poke_row"].ravel())
    assert ports == {0, 1, 2}


def test_the_state_shows_what_the_agents_cannot_see():
    env = parallel_env("nose-poke", condition="independent", see_partner=False)
    env.reset(options={"start": [[1, 0], [7, 3]], "trials": [[[0, 0, 5, 0, 0]]] * 2})
    env.step({"agent_0": 0, "agent_1": 4})
    state = env.state()
    assert (state[36:40].tolist(), state[76:80].tolist()) == ([1, 1, 0, 2], [0, 0, 0, 0])
    assert state[-1] == pytest.approx(1 / 200)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": [[8, 0], [0, 0]]}, "outside the 8x4 grid"),
        ({"start": [[0, -1], [0, 0]]}, "outside the 8x4 grid"),
        ({"start": [[0, 0]]}, "one tile for each agent"),
        ({"start": [[0.5, 0], [0, 0]]}, "whole numbers"),
        ({"trials": [[[0, 0, 4, 0, 0]]]}, "two lists"),
        ({"trials": [[], []]}, "two lists"),
        ({"trials": [[[0, 0, 4, 0, 0], [1]]] * 2}, "two lists"),
        ({"trials": [[[0, 0, 0, 0, 0]]] * 2}, "same tile"),
        ({"trials": [[[0, 0, 4, 256, 0]]] * 2}, "outside the 8x4 grid"),
        ({"trials": [[[0, 0, 4, 0, -1]]] * 2}, "pause"),
    ],
)
def test_bad_options_are_refused_and_change_nothing(options, cause):
    env, untouched = (
        parallel_env(
            "nose-poke",
        ),
        parallel_env(
            "nose-poke",
        ),
    )
    env.reset(seed=0)
    untouched.reset(seed=0)
    with pytest.raises(InputError, match=cause):
        env.reset(seed=1, options=options)
    assert np.array_equal(env.state(), untouched.state())
    assert np.array_equal(env.reset()[0]["agent_0"], untouched.reset()[0]["agent_0"])


@pytest.mark.parametrize("actions", [[[0, 5]], [[-1, 0]], [[0.0, 1.0]], [0, 1], [[0, 1]] * 2])
def test_the_batch_refuses_bad_actions(actions):
    with pytest.raises(InputError, match="actions must be"):
        NosePokeBatch(Game(), 1, seed=0).step(actions)
