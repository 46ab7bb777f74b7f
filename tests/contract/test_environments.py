"""What every registered task must do. A task joins by being in `coop_envs.TASKS`."""

import dataclasses
import json
import pickle
import re

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from pettingzoo.test import api_test

from coop_envs import InputError, make_scenario
from coop_envs.contract import CHECKS
from coop_envs.running.recipes import resolve
from tests.contract import playthrough
from tests.helpers import BUILT_IN, DATA, python

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")


@pytest.fixture(params=BUILT_IN.values(), ids=BUILT_IN)
def task(request):
    return request.param


def make(task, kind="parallel", **settings):
    return pettingzoo.make(kind, task.env_id, **{"max_cycles": 60, **settings})


def random_actions(env, rng):
    space = env.action_space(env.agents[0])
    if isinstance(space, spaces.Discrete):
        return {agent: int(rng.integers(space.n)) for agent in env.agents}
    return {agent: rng.random(space.shape, space.dtype) for agent in env.agents}


def finish(env, seed=0, after_step=lambda: None):
    """Plays to the end at random, and returns all that the agents saw."""
    rng, seen = np.random.default_rng(seed), []
    while env.agents:
        observations, rewards, *_ = env.step(random_actions(env, rng))
        seen.append(([np.asarray(o).tolist() for o in observations.values()], list(rewards.values())))
        after_step()
    return seen


def episode(env, seed):
    env.reset(seed=seed)
    return finish(env)


def test_pettingzoo_s_own_check_of_the_aec_form_passes(task):
    api_test(make(task, "aec", max_cycles=5), num_cycles=10)


def test_agents_spaces_and_render_mode_are_there_before_reset(task):
    env = make(task)
    assert env.possible_agents == [f"agent_{index}" for index in range(len(env.possible_agents))]
    assert env.render_mode is None
    assert all(isinstance(s, spaces.Space) for s in (env.observation_space("agent_0"), env.state_space))
    assert env.action_space("agent_0") is env.action_space("agent_0") is not env.action_space("agent_1")


@pytest.mark.parametrize("check", CHECKS)
def test_the_contract_holds(task, check):
    check(task)


def test_every_observation_and_state_has_its_space_s_type(task):
    env, rng = make(task), np.random.default_rng(0)
    observations, _ = env.reset(seed=0)
    while True:
        for agent, observation in observations.items():
            space = env.observation_space(agent)
            assert space.contains(observation)
            assert observation.dtype == space.dtype
        assert env.state_space.contains(env.state())
        assert env.state().dtype == env.state_space.dtype
        if not env.agents:
            break
        observations, *_ = env.step(random_actions(env, rng))


def test_the_last_step_gives_five_full_dicts_and_truncates(task):
    env = make(task, max_cycles=1)
    env.reset(seed=0)
    last = env.step(random_actions(env, np.random.default_rng(0)))
    assert [list(part) for part in last] == [env.possible_agents] * 5
    assert not any(last[2].values())
    assert all(last[3].values())
    assert all(isinstance(value, int | float) for info in last[4].values() for value in info.values())
    assert env.agents == []


def test_a_pickled_copy_continues_identically(task):
    env = make(task)
    assert episode(pickle.loads(pickle.dumps(env)), seed=3) == episode(env, seed=3)
    env.reset(seed=1)
    env.step(random_actions(env, np.random.default_rng(0)))
    copy = pickle.loads(pickle.dumps(env))
    assert finish(copy) == finish(env)
    assert episode(copy, None) == episode(env, None)


def make_with_chance(task):
    """Where the rules draw nothing from their generator, a random partner does."""
    rng = np.random.default_rng(0)
    task.rules(task.settings(), 1, rng)
    draws = rng.random() != np.random.default_rng(0).random()
    return make(task) if draws else make_scenario(task, "random", max_cycles=60)


def test_copies_of_a_new_environment_differ_unless_they_get_one_seed(task):
    first, second = (pickle.loads(pickle.dumps(env)) for env in [make_with_chance(task)] * 2)
    assert episode_and_state(first, None) != episode_and_state(second, None)
    assert episode_and_state(first, 7) == episode_and_state(second, 7) != episode_and_state(second, 8)


def episode_and_state(env, seed):
    env.reset(seed=seed)
    return env.state().tolist(), finish(env)


def test_reset_without_a_seed_continues_the_stream(task):
    first, second = make_with_chance(task), make_with_chance(task)
    seeded = episode_and_state(first, 0)
    episode(second, 0)
    assert seeded != episode_and_state(first, None) == episode_and_state(second, None)


def test_the_aec_form_gives_the_parallel_trajectory(task):
    parallel, aec, rng = make(task, max_cycles=8), make(task, "aec", max_cycles=8), np.random.default_rng(0)
    observations, _ = parallel.reset(seed=4)
    rewards = dict.fromkeys(parallel.agents, 0)
    aec.reset(seed=4)
    while parallel.agents:
        actions = random_actions(parallel, rng)
        for agent in parallel.agents:
            observation, reward, *_ = aec.last()
            assert (aec.agent_selection, reward) == (agent, rewards[agent])
            assert np.array_equal(observation, observations[agent])
            aec.step(actions[agent])
        observations, rewards, *_ = parallel.step(actions)


@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
def test_rendering_follows_the_game_and_does_not_change_it(task, mode):
    env, pictures = make(task, render_mode=mode), []
    env.reset(seed=0)
    assert finish(env, after_step=lambda: pictures.append(env.render())) == episode(make(task), 0)
    assert not np.array_equal(pictures[0], pictures[-1])
    if mode == "rgb_array":
        assert (pictures[0].dtype, pictures[0].shape[2:]) == (np.uint8, (3,))
    else:
        assert isinstance(pictures[0], str)


def test_rllib_sees_the_same_game_and_can_render_it(task):
    from coop_training import RLlibEnv

    plain, wrapped = make(task, render_mode="rgb_array"), RLlibEnv(make(task, render_mode="rgb_array"))
    assert wrapped.possible_agents == plain.possible_agents
    plain.reset(seed=2)
    wrapped.reset(seed=2)
    actions = random_actions(plain, np.random.default_rng(0))
    assert wrapped.step(actions)[1] == plain.step(actions)[1]
    assert np.array_equal(wrapped.render(), plain.render())
    assert np.array_equal(wrapped.state(), plain.state())


@pytest.mark.parametrize("bad", [-1, 99, 2**70, float("nan"), 1.5, "1", None, [0, 1], np.array([0, 1]), 1j])
def test_an_action_outside_the_space_is_refused_and_changes_nothing(task, bad):
    env = make(task)
    env.reset(seed=0)
    with pytest.raises(InputError, match="agent_1's action"):
        env.step({**random_actions(env, np.random.default_rng(1)), "agent_1": bad})
    assert finish(env) == episode(make(task), 0)


def test_missing_and_unknown_agents_are_refused_and_change_nothing(task):
    env = make(task)
    env.reset(seed=0)
    actions = random_actions(env, np.random.default_rng(1))
    with pytest.raises(InputError, match="no action was given for agent_1"):
        env.step({agent: action for agent, action in actions.items() if agent != "agent_1"})
    with pytest.raises(InputError, match="'nobody', who is not playing"):
        env.step({**actions, "nobody": 0})
    with pytest.raises(InputError, match="must be a dict"):
        env.step(list(actions.values()))
    assert finish(env) == episode(make(task), 0)


def test_a_step_outside_an_episode_is_refused(task):
    env = make(task, render_mode="ansi")
    for call in (lambda: env.step({}), env.state, env.render):
        with pytest.raises(InputError, match=re.escape("call reset()")):
            call()
    episode(env, 0)
    with pytest.raises(InputError, match=re.escape("call reset()")):
        env.step({})


def test_a_bare_environment_refuses_what_it_would_ignore(task):
    _, players, training = resolve(task.name, {})
    for name, value in (*players, *training, ("colour", "red")):
        with pytest.raises(InputError, match=f"unknown setting '{name}'"):
            make(task, **{name: value})
    for settings in ({"max_cycles": 0}, {"max_cycles": True}, {"max_cycles": 2.5}, {"render_mode": "3d"}):
        with pytest.raises(InputError, match=next(iter(settings))):
            make(task, **settings)


def test_the_stored_playthrough_of_this_version_replays(task):
    stored = json.loads((DATA / "playthroughs" / playthrough.file_name(task)).read_text())
    assert playthrough.play(task, stored["actions"]) == stored


def test_importing_the_package_is_light():
    loaded = python("import sys, coop_envs; print(*sys.modules)").split()
    assert not {"numba", "torch", "ray", "pydantic", "matplotlib"} & set(loaded)


@pytest.mark.parametrize("name", ["return", "steps"])
def test_an_event_cannot_hide_what_every_episode_has(task, name):
    rules = type("Rules", (task.rules,), {"event_names": (*task.rules.event_names, name)})
    with pytest.raises(InputError, match=f"an event cannot be named {name}"):
        dataclasses.replace(task, rules=rules)
