"""What every scenario of every registered task must do."""

import pickle

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import coop_envs
from coop_envs import TASKS, InputError, make_scenario
from coop_envs.tasks.scenario import find_scenario
from tests.contract.test_environments import episode, finish, random_actions
from tests.helpers import coop

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")
SCENARIOS = [(task, scenario.name) for task in TASKS for scenario in coop_envs.scenarios(task)]


@pytest.mark.parametrize(("task", "name"), SCENARIOS)
def test_a_scenario_is_an_ordinary_seeded_parallel_environment(task, name):
    env = make_scenario(task, name, max_cycles=60, render_mode="rgb_array")
    assert env.possible_agents == [f"agent_{seat}" for seat in range(find_scenario(task, name).focal)]
    parallel_api_test(env, num_cycles=61)
    first = episode(env, seed=1)
    episode(env, seed=None)
    assert episode(env, seed=1) == first
    observations, _ = env.reset(seed=2)
    assert env.observation_space("agent_0").contains(observations["agent_0"])
    env.step(random_actions(env, np.random.default_rng(0)))
    assert finish(pickle.loads(pickle.dumps(env))) == finish(env)
    assert env.render().shape[2] == 3
    assert env.state_space.contains(env.state())


@pytest.mark.parametrize("task", TASKS)
def test_mistakes_are_refused(task):
    for arguments, cause in [
        ({"name": "nobody"}, "unknown .* scenario 'nobody'"),
        ({"name": coop_envs.scenarios(task)[0].name + "-v9"}, "unknown .* scenario"),
        ({"focal": []}, "one or more different seats"),
        ({"focal": [1, 1]}, "one or more different seats"),
        ({"focal": [100]}, "a focal seat must be"),
        ({"colour": 1}, "unknown setting 'colour'"),
    ]:
        with pytest.raises(InputError, match=cause):
            make_scenario(task, **arguments)
    with pytest.raises(InputError, match="returns .action, state."):
        coop_envs.evaluate(task, lambda observation, state: 0, episodes=2)
    with pytest.raises(InputError, match="<lambda>'s action 77"):
        coop_envs.evaluate(task, lambda observation, state: (77, state), episodes=2)


@pytest.mark.parametrize("task", TASKS)
def test_a_policy_s_state_is_carried_and_cleared_and_its_score_repeats(task):
    seen, name = [], coop_envs.scenarios(task)[0].name

    def counting(observation, state):
        seen.append(state)
        return 1, (state or 0) + 1

    scores = coop_envs.evaluate(task, counting, episodes=3, scenarios=[name])
    assert seen == [state for state in (None, *range(1, make_scenario(task).max_cycles)) for _ in range(3)]
    assert scores == coop_envs.evaluate(task, counting, episodes=3, scenarios=name)
    assert (
        scores[name].interval[0]
        <= scores[name].mean
        == scores[name].returns.mean()
        <= scores[name].interval[1]
    )


@pytest.mark.parametrize("task", TASKS)
def test_the_command_evaluates_a_user_s_function(task, tmp_path, undrawn):
    (tmp_path / "mine.py").write_text("def constant(observation, state):\n    return 1, state\n")
    options = ("--task", task, "--scenario", coop_envs.scenarios(task)[0].name, "--episodes", 2)
    assert (
        coop("evaluate", f"{tmp_path}/mine.py:constant", *options, "--out", tmp_path / "out").returncode == 0
    )
    assert "The scripted baseline is" in (tmp_path / "out/report.html").read_text()
