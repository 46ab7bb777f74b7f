"""What is assigned to an environment holds, or is refused."""

import pettingzoo
import pytest

from coop_envs import TASKS, InputError, make_scenario

TEMPTED = {"agent_0": 0, "agent_1": 1}


def test_new_settings_pay_from_the_next_reset():
    env = pettingzoo.make("parallel", "coop/MatrixGame-v0")
    env.reset(seed=0)
    env.game = env.game.changed({"temptation": 5, "max_cycles": 1})
    _, rewards, _, truncated, _ = env.step(TEMPTED)
    assert (rewards["agent_0"], truncated["agent_0"]) == (0, False)
    env.reset()
    _, rewards, _, truncated, _ = env.step(TEMPTED)
    assert (rewards["agent_0"], truncated["agent_0"], env.max_cycles) == (5, True, 1)


def test_a_background_that_learns_plays_the_new_game():
    def rewards(env):
        env.reset(seed=0)
        return [env.step({"agent_0": step % 2})[1]["agent_0"] for step in range(50)]

    changed = make_scenario("lattice-pd", "q_learners", size=3)
    before = rewards(changed)
    changed.game = changed.game.changed({"b": 0.7})
    assert rewards(changed) == rewards(make_scenario("lattice-pd", "q_learners", size=3, b=0.7)) != before


def test_settings_with_other_spaces_or_of_another_task_are_refused():
    env = pettingzoo.make("parallel", "coop/NosePoke-v0")
    for game in (env.game.changed({"rows": 6}), TASKS["coin-game"].settings(), {"window": 3}):
        with pytest.raises(InputError):
            env.game = game
    assert env.game == TASKS["nose-poke"].settings()


def test_a_new_render_mode_holds():
    env = pettingzoo.make("parallel", "coop/MatrixGame-v0")
    env.reset(seed=0)
    env.render_mode = "ansi"
    assert isinstance(env.render(), str)


def test_a_batch_refuses_other_settings():
    task = TASKS["matrix-game"]
    batch = task.rules(task.settings(), 1)
    with pytest.raises(InputError, match="new batch"):
        batch.game = batch.game.changed({"temptation": 5})
