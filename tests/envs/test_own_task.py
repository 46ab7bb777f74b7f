"""A user's own game and policies, without training."""

import dataclasses
import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
from pydantic import Field

import coop_envs
from coop_envs import InputError, Player, Scenario, Step, check_task, evaluate, play, record
from coop_envs.running.recipes import find_recipe
from coop_envs.user_code.fingerprint import fingerprint
from tests.own_tasks import AIM, COUNTDOWN, Countdown, Rounds, with_rules


@pytest.mark.parametrize("task", [COUNTDOWN, AIM])
def test_a_sound_task_passes_the_contract(task):
    check_task(task)


def test_nothing_counts_after_an_episode_has_ended():
    rollout = play(COUNTDOWN, ["patient"], 50)
    assert set(rollout.lengths) == {2, 3, 4, 5, 6}
    for name in ("return", "waited"):
        assert np.array_equal(rollout.totals()[name], np.tile(rollout.lengths[:, None], 3))
    recording = record(COUNTDOWN, ["patient"], 50)
    assert np.array_equal(np.diff(recording.bounds), rollout.lengths)
    assert recording.flat("reward").tolist() == [[1, 1, 1]] * rollout.lengths.sum()
    assert len(recording.to_table()) == 3 * rollout.lengths.sum()


def test_the_environments_tell_termination_from_truncation():
    coop_envs.register(COUNTDOWN)
    for cycles, expected in ((1, (False, True)), (9, (True, False))):
        env = pettingzoo.make("parallel", "coop/Countdown-v0", max_cycles=cycles)
        env.reset(seed=0)
        while env.agents:
            _, _, terminated, truncated, infos = env.step(dict.fromkeys(env.agents, 0))
        assert (terminated["agent_2"], truncated["agent_2"], infos["agent_2"]) == (*expected, {"waited": 1})


def test_each_vector_episode_starts_again_at_the_step_after_its_own_end():
    envs = gymnasium.make_vec(coop_envs.register(COUNTDOWN).env_id, 16, scenario="patient")
    left, _ = envs.reset(seed=0)
    ended, restarts = np.zeros(16, bool), 0
    for _ in range(30):
        observations, rewards, terminated, truncated, _ = envs.step(np.zeros(16, int))
        assert np.array_equal(observations[~ended], left[~ended] - 1)
        assert (observations[ended] >= 2).all()
        assert np.array_equal(rewards, ~ended)
        assert np.array_equal(terminated, observations == 0)
        assert not truncated.any()
        left, ended, restarts = observations, terminated, restarts + terminated.sum()
    assert restarts > 60


def step_with(**changes):
    return lambda self, actions: Countdown.advance(self, actions)._replace(**changes)


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        (
            {"advance": step_with(rewards=np.zeros((3, 7)))},
            r"advance\(\) gave rewards of shape \(3, 7\), not \(7, 3\)",
        ),
        (
            {"advance": step_with(rewards=np.full((7, 3), np.nan))},
            r"advance\(\) gave rewards that are not finite: nan",
        ),
        ({"advance": step_with(events={})}, r"advance\(\) gave the events \[\]"),
        ({"advance": step_with(terminated=np.eye(7, 3, dtype=bool))}, "for some seats alone"),
        (
            {"advance": step_with(events=np.ones(7, bool))},
            r"The order is Step\(rewards, events, terminated\)",
        ),
        ({"advance": lambda self, actions: actions}, r"advance\(\) must return a coop_envs.Step"),
        (
            {"observe": lambda self: np.full((7, 3), 9)},
            r"observe\(\) gave observations outside Discrete\(7\): 9 at",
        ),
        ({"observe": lambda self: np.full((7, 3), 0.5)}, r"observe\(\) gave observations outside .*: 0.5"),
        ({"observe": lambda self: np.zeros(7)}, r"observe\(\) gave observations of shape \(7,\)"),
        (
            {"spaces": staticmethod(lambda game: (3, gymnasium.spaces.Text(3), None))},
            r"spaces\(\) gave the observation",
        ),
    ],
)
def test_what_the_rules_get_wrong_is_named_with_its_method_and_value(methods, cause):
    with pytest.raises(InputError, match=cause):
        play(with_rules(**methods), ["random"], 7)


@pytest.mark.parametrize(
    ("advance", "cause"),
    [
        (lambda self, a: Step(np.random.random(a.shape), {"waited": a}), "from self.rng"),
        (lambda self, a: Step(a.mean() + 0 * a, {"waited": a}), "one episode changed another"),
        (lambda self, a: Step(a, {"waited": a - a.mean(axis=0)}), "one episode changed another"),
        (
            lambda self, a: Step(a, {"waited": a}, np.full(len(a), a[0, 0] == 1)),
            "one episode changed another",
        ),
    ],
)
def test_the_contract_finds_faults_that_no_single_step_shows(advance, cause):
    with pytest.raises(InputError, match=cause):
        check_task(with_rules(advance=advance))


@pytest.mark.parametrize(
    ("method", "write", "cause"),
    [
        ("advance", lambda self: setattr(self, "terminated", self.left == 1), "self.terminated"),
        ("advance", lambda self: self.terminated.fill(True), "self.terminated"),
        ("advance", lambda self: self.rewards.fill(5), "self.rewards"),
        ("advance", lambda self: setattr(self, "cycle", self.cycle + 1), "self.cycle"),
        ("observe", lambda self: setattr(self, "observations", self.left), "self.observations"),
        ("begin", lambda self: setattr(self, "rng", np.random.default_rng(0)), "self.rng"),
        ("begin", lambda self: setattr(self, "state", 0), r"self.state, which hides the method state\(\)"),
    ],
)
def test_rules_that_write_to_what_the_batch_keeps_are_refused(method, write, cause):
    def changed(self, *arguments):
        write(self)
        return getattr(Countdown, method)(self, *arguments)

    changed.__name__ = method
    with pytest.raises(InputError, match=rf"Changed.{method}\(\) .*{cause}"):
        play(with_rules(**{method: changed}), ["patient"], 7)


@pytest.mark.parametrize("ends", [False, True])
def test_turning_the_checks_off_changes_no_number(ends):
    def begin(self):
        self.paid = np.zeros((self.episodes, 3), int)
        self.seen = np.zeros((self.episodes, 3), np.float32)

    def advance(self, actions):
        self.paid += 1
        self.seen[:] = self.paid % 7
        actions[:] = 1
        ended = np.arange(self.episodes) == 0 if ends and self.cycle == 2 else None
        return Step(self.paid, {"waited": self.paid}, ended)

    for checked in (True, False):
        task = with_rules(begin=begin, advance=advance, observe=lambda self: self.seen, checked=checked)
        rollout = play(task, ["patient"], 2)
        assert rollout.totals()["return"][:, 0].tolist() == [6 if ends else 55, 55]
        assert not rollout.actions.any()
        assert rollout.table.batch.observations.dtype == np.int64


def test_unchecked_rules_may_fill_one_array_of_observations_again():
    def observe(self):
        self.left[:] = self.cycle
        return self.left

    def begin(self):
        self.left = np.zeros((self.episodes, 3), np.int64)

    task = with_rules(
        begin=begin, observe=observe, advance=lambda self, a: Step(a, {"waited": a}), checked=False
    )
    batch = task.rules(Rounds(), 1, 0)
    seen = []
    for _ in range(4):
        seen.append(batch.observations)
        batch.step(batch.no_actions())
    assert [observations[0, 0] for observations in seen] == [0, 1, 2, 3]


def test_the_contract_names_the_setting_with_which_the_rules_fail_and_prints_nothing(capsys):
    class Fused(Rounds):
        longest: int = Field(7, ge=1)

    def begin(self):
        self.left = self.rng.integers(2, self.game.longest, self.episodes)

    with pytest.raises(InputError, match=r"the rules fail with longest=1\..*low >= high"):
        check_task(dataclasses.replace(with_rules(begin=begin), settings=Fused))
    check_task(AIM)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    "name", ["high", "reward", "observation", "iteration", "done", "seed", "pay", "gamma"]
)
def test_an_event_or_metric_cannot_take_the_place_of_another_column(name):
    with pytest.raises(InputError, match=f"named {name}|{name} names both"):
        find_recipe(with_rules(event_names=(name,)))
    with pytest.raises(InputError, match=f"named {name}|{name} names both"):
        find_recipe(dataclasses.replace(COUNTDOWN, metrics=[coop_envs.Metric(name, "Any", from_means=len)]))


@pytest.mark.parametrize(
    ("snapshot", "cause"),
    [
        (lambda self: {"waited": self.rewards}, "gave waited, which a recording has already"),
        (lambda self: {"left": self.left}, r"gave left of shape \(7,\)"),
    ],
)
def test_a_snapshot_that_a_recording_cannot_keep_is_refused(snapshot, cause):
    with pytest.raises(InputError, match=cause):
        record(with_rules(snapshot=snapshot), ["patient"], 7)


def test_a_mistake_in_a_task_is_refused():
    class Clashing(Rounds):
        gamma: float = 1

    for change, cause in (
        ({"name": "My game"}, "lower case"),
        ({"rules": coop_envs.BatchedGame}, r"lacks the method advance\(\)"),
        ({"metrics": [coop_envs.Metric("joy", "Joy")]}, "needs from_means"),
        ({"metrics": [coop_envs.Metric("waited", "Rate", from_means=len)]}, "needs a name of its own"),
        ({"name": "nose-poke"}, "name of a built-in task"),
        ({"settings": Clashing}, "gamma has the name of one of training's"),
        ({"recipes": {"fast": {"lrr": 1}}}, "Did you mean 'lr'"),
    ):
        with pytest.raises(InputError, match=cause):
            check_task(dataclasses.replace(COUNTDOWN, **change))


class Counter(Player):
    def start(self, seats, rng):
        return np.zeros((len(seats), 2))

    def act(self, seats, memory, rng):
        return rng.integers(2, size=len(seats)), memory + np.array([1, -1])

    def activity(self, memory):
        return memory


def coin(observation, state, rng):
    return rng.integers(2), state


@pytest.mark.parametrize("policy", [coin, Counter(), Counter, "patient:erratic=0.5"])
def test_any_sampling_policy_is_repeated_by_its_seed_as_focal_player_and_as_partner(policy):
    task = dataclasses.replace(COUNTDOWN, name="mixed", scenarios=[Scenario("own", partners=[policy])])
    first, again, other = (evaluate(task, policy, 30, seed)["own"] for seed in (0, 0, 1))
    assert first == again != other
    assert first.events["waited"] == first.mean != first.background
    assert np.array_equal(*(coop_envs.cross_play(task, [policy, "patient"]) for _ in range(2)))


def test_a_recording_holds_what_each_player_exposes(tmp_path):
    record(COUNTDOWN, [Counter(), "patient", coin], 4).save(tmp_path / "a")
    recording = coop_envs.Recording.load(tmp_path / "a")
    assert recording.units == [2, 0, 0]
    assert recording.activity[0, :2, 0].tolist() == [[1, -1], [2, -2]]
    assert np.isnan(recording.value).all()
    with pytest.raises(InputError, match="Counter has no method silenced"):
        record(COUNTDOWN, [Counter()], silence=[[0]])


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        (lambda n: np.full(n, 0.7), "whole numbers"),
        (lambda n: np.full(n, 2), "from 0 to 1"),
        (lambda n: 1, "shape"),
    ],
)
def test_a_player_s_wrong_actions_are_refused_by_its_name(actions, cause):
    class Wrong(Player):
        def act(self, seats, memory, rng):
            return actions(len(seats)), memory

    with pytest.raises(InputError, match=rf"Wrong.act\(\).*{cause}"):
        play(COUNTDOWN, [Wrong()])


def test_a_fingerprint_follows_the_code_and_what_it_reads():
    def factory(level):
        return lambda observation, state: (level, state)

    assert fingerprint(factory(0)) == fingerprint(factory(0)) != fingerprint(factory(1))
    changed = with_rules(observe=lambda self: 0).rules
    assert fingerprint(with_rules().rules) == fingerprint(with_rules().rules) != fingerprint(changed)
    assert fingerprint(Counter()) == fingerprint(pickle.loads(pickle.dumps(Counter())))
