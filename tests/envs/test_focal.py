import numpy as np
import pytest

from coop_envs import evaluate, make_scenario
from coop_envs.scoring.intervals import episode_interval


def always(action):
    return lambda observation, state: (action, state)


def test_returns_among_defectors_and_free_riders_worked_by_hand():
    assert evaluate("lattice-pd", always(1), 2, scenarios=["defectors"])["defectors"].mean == pytest.approx(
        200 * -0.4
    )
    alone = evaluate("group-pd", always(1.0), 2, scenarios=["free_riders"])["free_riders"]
    assert alone.mean == pytest.approx(500 * (10 - 75))


def test_tit_for_tat_answers_the_focal_seat():
    env = make_scenario("lattice-pd", "tit_for_tat", graph=[(0, 1)], focal=[1])
    env.reset(seed=0)
    actions = [1, 0, 0, 1, 1, 0]
    seen = [int(env.step({"agent_0": action})[0]["agent_0"]) for action in actions]
    assert [observation // 2 for observation in seen[1:]] == actions[:-1]


def test_several_focal_seats_keep_their_order():
    env = make_scenario("lattice-pd", "defectors", focal=[1, 0, 55])
    env.reset(seed=0)
    assert list(env.step({"agent_0": 1, "agent_1": 0, "agent_2": 0})[1].values()) == pytest.approx(
        [-0.4, 1.1, 0]
    )


@pytest.mark.parametrize(
    ("task", "name", "memory"),
    [
        ("lattice-pd", "q_learners", lambda crowd: crowd.populations[0].get_state()["table_0"]),
        ("group-pd", "learning_society", lambda crowd: crowd._arrays.preferences.copy()),
    ],
    ids=["lattice", "group"],
)
def test_the_background_goes_on_learning_across_episodes(task, name, memory):
    env, memories = make_scenario(task, name, warm_up=0, max_cycles=50), []

    def learned():
        kept = env.substrate._table.sitters[0].memory
        kept.catch_up()
        return memory(kept.crowd)

    for seed in (0, None, 0):
        env.reset(seed=seed)
        memories.append(learned())
        while env.agents:
            env.step({"agent_0": 1})
        memories.append(learned())
    assert not np.array_equal(memories[0], memories[1])
    assert np.array_equal(memories[1], memories[2])
    assert np.array_equal(memories[0], memories[4])


def test_the_interval_covers_the_mean_as_often_as_it_says():
    rng = np.random.default_rng(0)
    intervals = np.array([episode_interval(rng.normal(3, 2, 100)) for _ in range(200)])
    assert ((intervals[:, 0] < 3) & (intervals[:, 1] > 3)).mean() == pytest.approx(0.95, abs=0.04)
