"""`from_pettingzoo`, on mpe2's and PettingZoo's environments and on one that has every awkward habit."""

import copy
import functools

import cloudpickle
import numpy as np
import pytest
import supersuit
from gymnasium import spaces
from mpe2 import simple_speaker_listener_v4, simple_spread_v4
from pettingzoo import ParallelEnv
from pettingzoo.utils import aec_to_parallel

import coop_envs
from coop_envs import InputError, RunFailed, from_pettingzoo
from coop_envs.outside.instances import close_idle
from coop_envs.running.recipes import resolve
from coop_envs.running.run import python_code


class Walk(ParallelEnv):
    """Each agent walks by -1, 0 or 1 and is paid its place. The observations share one array, which is reused."""

    made = closed = 0
    metadata = {}  # noqa: RUF012
    render_mode = None

    def __init__(self, limit=6, goal=99, gamma=1.0, habit="", noise: float | None = None):
        self.possible_agents = ["zoe", "abe"]
        self.limit, self.goal, self.gamma, self.habit = limit, goal, gamma, habit
        self.places = np.zeros((2, 1))
        self.rng = np.random.default_rng(0 if habit == "fixed" else None)
        self.resets = 0
        Walk.made += 1

    def observation_space(self, agent):
        return spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def action_space(self, agent):
        return spaces.Discrete(3, start=-1)

    def reset(self, seed=None, options=None):
        if self.habit == "global":
            np.random.seed(seed)
            self.rng = np.random
        elif self.habit not in ("unseeded", "fixed"):
            self.rng = np.random.default_rng(seed)
        self.agents, self.steps = self.possible_agents[:], 0
        self.places[:] = self.rng.random((2, 1)) + self.resets * (self.habit == "leaks")
        self.resets += 1
        return self._seen()

    def _seen(self):
        mask = {"action_mask": np.array([0, 1, 1], np.int8)} if self.habit == "masks" else {}
        observations = {
            agent: self.places[self.possible_agents.index(agent)] for agent in sorted(self.agents)
        }
        return observations, {agent: {"ahead": agent == "zoe", **mask} for agent in self.agents}

    def step(self, actions):
        assert self.agents, "stepped after the end"
        assert self.habit != "fails"
        self.steps += 1
        self.places += [[actions.get(agent, 0)] for agent in self.possible_agents] + self.rng.random(
            (2, 1)
        ) / 9
        observations, infos = self._seen()
        rewards = {agent: self.gamma * place[0] for agent, place in observations.items()}
        won = bool(self.places.max() > self.goal)
        terminations = {agent: won or (self.habit == "leaves" and agent == "abe") for agent in self.agents}
        truncations = dict.fromkeys(self.agents, self.steps >= self.limit)
        self.agents = [agent for agent in self.agents if not (terminations[agent] or truncations[agent])]
        return observations, rewards, terminations, truncations, infos

    def close(self):
        Walk.closed += 1


def walk(wrappers=(), max_cycles=None, **arguments):
    make = functools.partial(Walk, **arguments)
    return from_pettingzoo(make, name="walk", wrappers=wrappers, max_cycles=max_cycles, events=["ahead"])


def assert_plays_as_the_raw_environment(task, make, shift=0):
    rollout = coop_envs.play(task, ["random"], 6)
    assert len(set(rollout.totals()["return"][:, 0])) == 6
    for episode, seed in enumerate(rollout.table.batch.seeds):
        env = make()
        env.reset(seed=seed)
        for step in range(rollout.lengths[episode]):
            actions = (rollout.actions[step, episode] + shift).tolist()
            rewards = env.step(dict(zip(env.possible_agents, actions, strict=True)))[1]
            expected = [rewards.get(agent, 0) for agent in env.possible_agents]
            assert rollout.rewards[step, episode].tolist() == expected
        assert not env.agents
    return rollout


def test_simple_spread_gives_its_own_rewards_state_settings_and_pictures():
    task = from_pettingzoo(simple_spread_v4.parallel_env, name="spread")
    assert_plays_as_the_raw_environment(task, simple_spread_v4.parallel_env)
    game = resolve(task, {"N": "2", "max_cycles": 30, "continuous_actions": True}).game
    batch = coop_envs.play(task, ["random"], 2, game=game).table.batch
    assert (batch.cycle, batch.seats, batch.any_terminated) == (30, 2, False)
    assert np.array_equal(batch.checked_states(), batch.observations.reshape(2, -1))
    assert batch.frame(0).shape == (480, 480, 3)
    assert not np.array_equal(batch.frame(0), batch.frame(1))
    with pytest.raises(InputError, match="local_ratio is a proportion.*test_outside.py, line"):
        resolve(task, {"local_ratio": 2})


def test_a_copy_of_an_episode_goes_on_alike_although_the_environment_pickles_as_new():
    task = from_pettingzoo(simple_spread_v4.parallel_env, name="spread")
    batch = task.rules(task.settings(), 1, 0)
    batch.step([[1, 2, 3]])
    twin = copy.deepcopy(batch)
    for each in (batch, twin):
        each.step([[4, 0, 1]])
    assert np.array_equal(batch.observations, twin.observations)


def test_the_named_wrappers_make_mpe_s_environments_fit():
    with pytest.raises(InputError, match="aec_to_parallel"):
        from_pettingzoo(simple_spread_v4.env, name="spread")
    from_pettingzoo(simple_spread_v4.env, name="spread", wrappers=[aec_to_parallel])
    make, wrappers = simple_speaker_listener_v4.parallel_env, []
    for name in ("pad_action_space_v0", "pad_observations_v0"):
        with pytest.raises(InputError, match=f"speaker_0 has .*{name}"):
            from_pettingzoo(make, name="talk", wrappers=wrappers)
        wrappers.append(getattr(supersuit, name))
    task = from_pettingzoo(make, name="talk", wrappers=wrappers)
    assert_plays_as_the_raw_environment(task, lambda: supersuit.pad_action_space_v0(make()))


def test_an_agent_that_leaves_is_refused_until_black_death_keeps_it():
    with pytest.raises(InputError, match="abe left Walk in step 1 .*black_death_v3"):
        walk(habit="leaves")
    task = walk([supersuit.black_death_v3], max_cycles=9, habit="leaves")
    assert_plays_as_the_raw_environment(task, lambda: Walk(habit="leaves"), shift=-1)


def test_episodes_end_one_by_one_and_infos_are_counted():
    rollout = assert_plays_as_the_raw_environment(walk(goal=2, max_cycles=6), lambda: Walk(goal=2), shift=-1)
    assert rollout.lengths.min() < rollout.lengths.max()
    assert rollout.table.batch.terminated[rollout.lengths < 6].all()
    assert rollout.totals()["ahead"].tolist() == [[length, 0] for length in rollout.lengths]
    with pytest.raises(InputError, match="Did you mean 'ahead'"):
        from_pettingzoo(Walk, name="walk", events=["ahed"])


def test_the_environment_s_own_limit_is_found_and_cannot_be_passed():
    task = walk()
    assert task.settings().max_cycles == 6
    with pytest.raises(InputError, match="after 4 steps, before max_cycles=6"):
        resolve(task, {"limit": 4})
    with pytest.raises(InputError, match="Give from_pettingzoo max_cycles"):
        walk(goal=-9)


def test_keywords_become_settings_under_names_that_are_free():
    game, _, training = resolve(walk(), {"env_gamma": 0, "gamma": 0.5, "noise": "0.5"})
    assert (dict(game.as_arguments())["gamma"], training.gamma, game.noise) == (0, 0.5, 0.5)


@pytest.mark.parametrize("habit", ["unseeded", "fixed", "global"])
def test_an_environment_that_its_seed_does_not_decide_is_refused(habit):
    with pytest.raises(InputError, match="the seed does not decide"):
        walk(habit=habit)


def test_instances_are_reused_and_closed_unless_their_reset_leaks():
    close_idle()
    Walk.made = Walk.closed = 0
    task = walk()
    coop_envs.play(task, ["random"], 5)
    made = Walk.made
    coop_envs.play(task, ["random"], 5)
    assert Walk.made == made
    close_idle()
    assert Walk.closed >= made
    assert_plays_as_the_raw_environment(walk(habit="leaks"), lambda: Walk(habit="leaks"), shift=-1)


@pytest.mark.parametrize("habit", ["", "masks"])
def test_the_task_keeps_the_contract(habit):
    task = walk(habit=habit)
    coop_envs.check_task(task)
    assert coop_envs.play(task, ["random"], 9).actions.min() == (1 if habit else 0)


def test_an_error_names_its_file_and_line():
    with pytest.raises(RunFailed, match=r"test_outside.py, line \d+, in step: AssertionError"):
        resolve(walk(), {"habit": "fails"})


def test_odd_spaces_are_translated_and_supersuit_s_lambdas_mend_the_others():
    class Odd(Walk):
        def observation_space(self, agent):
            cell = spaces.Discrete(3, start=5)
            return spaces.Dict(
                cell=cell, pair=spaces.Tuple([cell, cell]), action_mask=spaces.Box(0, 1, (3,), int)
            )

        def _seen(self):
            seen = {"cell": 6, "pair": (5, 7), "action_mask": [1, 0, 1]}
            return dict.fromkeys(self.agents, seen), {agent: {} for agent in self.agents}

    class Loose(Walk):
        def action_space(self, agent):
            return spaces.Box(-np.inf, np.inf, ())

        def observation_space(self, agent):
            return spaces.Sequence(spaces.Box(-99, 99, ()))

    Odd.step = lambda self, actions: (self._seen()[0], actions, *[dict.fromkeys(actions, False)] * 2, {})
    rollout = coop_envs.play(from_pettingzoo(Odd, name="odd", max_cycles=5), ["random"], 3)
    seen = rollout.table.batch.observations[0, 0]
    assert (seen["cell"], seen["pair"].tolist(), {*rollout.rewards.flat}) == (1, [1, 0, 0, 0, 0, 1], {-1, 1})
    mends = {
        "action_lambda_v1": (lambda action, _: action - 1, lambda _: spaces.Discrete(3)),
        "observation_lambda_v0": (lambda seen, _: np.array(seen[:1]), lambda _: spaces.Box(-99, 99, (1,))),
    }
    wrappers = []
    for name, functions in mends.items():
        with pytest.raises(InputError, match=name):
            from_pettingzoo(Loose, name="loose", wrappers=wrappers)
        wrappers.append(lambda env, name=name, functions=functions: getattr(supersuit, name)(env, *functions))
    assert from_pettingzoo(Loose, name="loose", wrappers=wrappers).settings().max_cycles == 6


def test_a_run_s_digest_covers_the_user_s_function_and_the_library_s_environment():
    makers = [
        lambda: Walk(gamma=1),
        lambda: Walk(gamma=2),
        simple_spread_v4.parallel_env,
        simple_spread_v4.parallel_env,
    ]
    digests = [python_code(from_pettingzoo(make, name="any"), {}) for make in makers]
    assert digests[0] != digests[1] != digests[2] == digests[3]


def test_settings_suit_the_same_task_as_a_remote_runner_declares_it_anew():
    sent = cloudpickle.loads(cloudpickle.dumps(walk().settings(max_cycles=3)))
    assert coop_envs.play(walk(), ["random"], 1, game=sent).lengths == [3]
    assert not isinstance(sent, from_pettingzoo(lambda: Walk(), name="other").settings)


def test_a_setting_that_lengthens_the_episodes_is_not_cut_short_in_silence():
    task = from_pettingzoo(Walk, name="longer-walk")
    with pytest.raises(InputError, match="episodes of 9 steps"):
        coop_envs.play(task, ["random"], 2, game=task.settings(limit=9))
    assert coop_envs.play(
        task, ["random"], 2, game=task.settings(limit=9, max_cycles=9)
    ).lengths.tolist() == [9, 9]
