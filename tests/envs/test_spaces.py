"""Dict, MultiDiscrete and MultiBinary spaces, action masks and global states, in all that a user's game touches."""

import dataclasses

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple, flatten
from pettingzoo.test import api_test, seed_test

import coop_envs
from coop_envs import InputError, Spaces, contract
from coop_envs.core import resources
from coop_envs.game.players import Constant, Random, Seats, Unsteady
from coop_envs.game.spaces import as_dict, observation_bytes
from coop_envs.tasks.recording import Recording
from coop_envs.wrappers.parallel import aec_env, parallel_env
from tests.spaces_games import Locks, Market, MaskedLocks, ShortGame, locks, market, masked_locks

GRID = MultiDiscrete(np.full((11, 11), 9), dtype=np.uint8)


def changed(task, **members):
    return dataclasses.replace(task, rules=type("Changed", (task.rules,), members))


def with_spaces(observation, action=None):
    """Returns a task whose seats observe samples of this space."""

    def observe(self):
        observation.seed(self.cycle)
        return np.array([[observation.sample() for _ in range(2)] for _ in range(self.episodes)])

    declared = Spaces(2, observation, MultiDiscrete([3, 2]) if action is None else action)
    return changed(locks, spaces=staticmethod(lambda game: declared), observe=observe)


def batch_of(task, episodes=5):
    return task.rules(ShortGame(), episodes, 0)


@pytest.mark.parametrize("task", [market, locks, masked_locks], ids=lambda task: task.name)
def test_the_games_pass_the_contract(task):
    coop_envs.check_task(task)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", [market, locks, masked_locks], ids=lambda task: task.name)
def test_pettingzoo_accepts_the_aec_environment(task):
    api_test(aec_env(task), num_cycles=20)
    seed_test(lambda: aec_env(task), num_cycles=8)


@pytest.mark.parametrize(
    ("observation", "action", "message"),
    [
        (Tuple([Discrete(2)]), None, "observation space Tuple"),
        (Text(3), None, "observation space Text"),
        (Dict(), None, r"observation space Dict\(\)"),
        (Dict(inner=Dict(x=Discrete(2))), None, "observation 'inner' space Dict.*flat Dict"),
        (Dict({1: Discrete(2)}), None, "key 1"),
        (Dict(x=Discrete(2, start=1)), None, "'x'.*Discrete from 0"),
        (MultiDiscrete([2, 2], start=[0, 1]), None, "MultiDiscrete from 0"),
        (GRID, GRID, "MultiDiscrete of actions is a vector"),
        (GRID, MultiBinary(2), "action space MultiBinary"),
        (Dict(action_mask=MultiBinary(4)), None, r"needs MultiBinary\(5\)"),
        (Dict(action_mask=Box(0, 1, (5,))), None, r"needs MultiBinary\(5\)"),
        (Dict(action_mask=MultiBinary(1)), Box(0, 1, (1,)), "needs Discrete or MultiDiscrete actions"),
    ],
)
def test_an_unsupported_space_is_refused_by_name(observation, action, message):
    with pytest.raises(InputError, match=message):
        batch_of(with_spaces(observation, action))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda seen: seen["prices"], "as ndarray, not as a dict"),
        (lambda seen: seen | {"extra": 0}, "with the keys.*extra"),
        (lambda seen: seen | {"goods": seen["goods"] + 256}, "'goods' outside"),
        (lambda seen: seen | {"favourite": seen["favourite"][0]}, "'favourite' of shape"),
        (lambda seen: seen | {"action_mask": 2 * seen["action_mask"]}, "'action_mask' outside"),
        (lambda seen: seen | {"action_mask": seen["action_mask"] & [[True], [False]]}, "agent_1 no action"),
    ],
)
def test_faulty_observations_are_refused(fault, message):
    with pytest.raises(InputError, match=rf"Changed.observe\(\).*{message}"):
        batch_of(changed(market, observe=lambda self: fault(Market.observe(self))))


def test_a_mask_must_allow_a_choice_in_each_part_at_every_step():
    def observe(self):
        seen = MaskedLocks.observe(self)
        seen["action_mask"][..., 3:] = self.cycle < 2
        return seen

    with pytest.raises(InputError, match="leaves agent_0 no action"):
        coop_envs.play(changed(masked_locks, observe=observe), ["random"])


@pytest.mark.parametrize("task", [market, locks, masked_locks], ids=lambda task: task.name)
def test_an_unchecked_game_gives_the_same_recording(task):
    checked, unchecked = (coop_envs.record(changed(task, checked=on), ["random"]) for on in (True, False))
    np.testing.assert_equal(checked.arrays(), unchecked.arrays())


@pytest.mark.parametrize("action", [[3, 0], [0, 2], [-1, 0], [0.5, 0], [0], 0, "ab"])
def test_a_bad_multidiscrete_action_is_refused(action):
    with pytest.raises(InputError, match="Constant"):
        coop_envs.play(locks, [Constant(action)])
    env = parallel_env(locks)
    env.reset(seed=0)
    with pytest.raises(InputError, match="agent_1's action"):
        env.step({"agent_0": [0, 0], "agent_1": action})


def test_a_masked_action_is_refused_with_the_name_of_its_player():
    def stubborn(observation, state):
        return 0, state

    with pytest.raises(InputError, match="stubborn.*forbidden by the action_mask"):
        coop_envs.play(market, ["random", stubborn])
    batch = batch_of(masked_locks)
    with pytest.raises(InputError, match="forbidden by the action_mask"):
        batch.step(np.add(batch.code, [1, 0]) % 3)
    assert batch.cycle == 0


def test_random_is_uniform_over_the_allowed_actions():
    batch = batch_of(masked_locks, 3000)
    seats = Seats(batch, np.arange(6000))
    actions, _ = Random().act(seats, None, np.random.default_rng(0))
    offsets = (actions - seats.observations["code"]) % [3, 2]
    shares = np.bincount(offsets @ [2, 1]) / 6000
    np.testing.assert_allclose(shares, [0.25, 0.25, 0, 0, 0.25, 0.25], atol=0.02)


def test_a_callable_gets_plain_dicts_and_may_slip_within_the_mask():
    def expert(observation, state):
        assert type(observation) is dict
        return observation["code"], state

    assert coop_envs.play(masked_locks, [expert]).scores()["return"] == 16
    task = changed(masked_locks, idle_action=(0, 1))
    rollout = coop_envs.play(task, [Unsteady(coop_envs.make_player(task, expert), idle=1)], 1000)
    # It idles unless the first dial's place 0 is jammed, which is so a third of the time.
    assert (rollout.actions[0] == [0, 1]).all(axis=-1).mean() == pytest.approx(2 / 3, abs=0.04)


def test_an_environment_replaces_a_masked_action_and_says_so():
    env = parallel_env(masked_locks)
    observations, infos = env.reset(seed=0)
    assert infos["agent_0"]["masked_action"] == 0
    jammed, right = (observations["agent_0"]["code"] + [1, 0]) % 3, observations["agent_1"]["code"]
    with pytest.warns(UserWarning, match="replaced by a random allowed one"):
        _, rewards, _, _, infos = env.step({"agent_0": jammed, "agent_1": right})
    assert [info["masked_action"] for info in infos.values()] == [1, 0]
    assert rewards["agent_1"] == 2


@pytest.mark.filterwarnings("ignore:An action that")
def test_a_vector_environment_gives_dicts_across_early_ends():
    coop_envs.register(masked_locks)
    envs = gymnasium.make_vec(masked_locks.env_id, num_envs=16)
    observations, _ = envs.reset(seed=0)
    envs.action_space.seed(0)
    ended, endings = np.zeros(16, bool), 0
    for _ in range(20):
        actions = envs.action_space.sample()
        jammed = ~ended & (observations["action_mask"][np.arange(16), actions[:, 0]] == 0)
        observations, _, terminated, truncated, infos = envs.step(actions)
        assert envs.observation_space.contains(observations)
        assert infos["masked_action"].tolist() == jammed.tolist()
        ended = terminated | truncated
        endings += terminated.sum()
    assert endings > 16


@pytest.mark.parametrize(
    "task",
    [market, with_spaces(Discrete(3)), with_spaces(MultiBinary([2, 3])), with_spaces(Box(-1, 1, (2, 2)))],
)
def test_the_default_states_are_flattened_as_gymnasium_does(task):
    batch = batch_of(task)
    expected = [
        np.concatenate([flatten(batch.observation_space, as_dict(seen)) for seen in episode])
        for episode in batch.observations
    ]
    np.testing.assert_array_equal(batch.checked_states(), expected)
    np.testing.assert_array_equal(batch.state(3), expected[3])


def test_the_default_state_of_a_grid_is_as_small_as_its_observations():
    batch = batch_of(with_spaces(GRID))
    np.testing.assert_array_equal(batch.checked_states(), batch.observations.reshape(5, -1))
    assert batch.checked_states().nbytes == batch.observations.nbytes == 10 * observation_bytes(GRID) == 1210


def test_a_game_writes_either_state_or_states_and_may_call_its_parent():
    class One(Locks):
        def state(self, episode):
            return super().state(episode) // 2

    class Many(One):
        def states(self):
            return 1 - super().states()

    class OneAgain(Many):
        def state(self, episode):
            return super().state(episode) * [1, 0, 1, 0]

    halves = Locks(ShortGame(), 5, 0).states() // 2
    for rules, expected in ((One, halves), (Many, 1 - halves), (OneAgain, (1 - halves) * [1, 0, 1, 0])):
        batch = rules(ShortGame(), 5, 0)
        np.testing.assert_array_equal(batch.checked_states(), expected)
        np.testing.assert_array_equal(batch.state(4), expected[4])


def test_a_game_may_keep_its_own_array_named_states():
    def begin(self):
        Locks.begin(self)
        self.states = np.zeros(3)

    assert batch_of(changed(locks, begin=begin)).checked_states().shape == (5, 4)


def test_the_states_of_terminated_episodes_are_zeros():
    batch = batch_of(changed(locks, states=lambda self: np.outer(1 + 98 * self.terminated, [1] * 4)), 20)
    batch.step((batch.code + 1) % [3, 2])
    assert 0 < batch.terminated.sum() < 20
    assert batch.checked_states()[:, 0].tolist() == (~batch.terminated).tolist()


def test_faulty_states_are_refused():
    with pytest.raises(InputError, match="states outside"):
        batch_of(changed(locks, state=lambda self, episode: np.full(4, 9))).checked_states()
    with pytest.raises(InputError, match="states of shape"):
        batch_of(changed(locks, checked=False, states=lambda self: self.code)).checked_states()
    both = changed(locks, states=Locks.states, state=lambda self, episode: np.zeros(4, np.uint8))
    with pytest.raises(InputError, match=r"state\(\) and states\(\) differ"):
        contract.check_rules_keep_to_their_spaces(both)


def test_a_recording_keeps_each_key_in_its_own_type(tmp_path):
    coop_envs.register(market)
    recording = coop_envs.record(market, ["random"], 3)
    recording.save(tmp_path / "market.safetensors")
    loaded = Recording.load(tmp_path / "market.safetensors")
    np.testing.assert_equal(loaded.arrays(), recording.arrays())
    assert (loaded.observation_goods.shape, loaded.observation_goods.dtype) == ((3, 8, 2, 2, 2), np.uint8)
    assert {"observation_favourite", "observation_prices_3"} <= {*loaded.to_table()}
    loaded.to_matlab(tmp_path / "market.mat")


def test_the_memory_check_of_a_recording_counts_its_observations(monkeypatch):
    monkeypatch.setattr(resources, "memory", lambda: 2e9)
    with pytest.raises(InputError, match="a recording of 5,000,000 steps needs about 2.5 GB"):
        coop_envs.record(with_spaces(GRID), ["random"], 500, game=ShortGame(max_cycles=10_000))
