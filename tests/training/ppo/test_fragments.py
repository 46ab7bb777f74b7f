"""Fragments of staggered episodes, central critics, and a network that learns on several cores."""

import dataclasses
import itertools
import pickle

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import coop_envs
from coop_envs import BatchedGame, InputError, Spaces, Step, Task
from coop_training import task_config
from coop_training.ppo.tape import eligibility
from tests.own_tasks import AIM, COUNTDOWN, Rounds

pytestmark = pytest.mark.usefixtures("ray_started")
HARVEST = {"max_cycles": 70, "fragment_length": 20, "train_batch_size": 480, "minibatch_size": 480}


class Clock(BatchedGame):
    """Each step pays its own number, plus a bonus for the episode that only the global state shows."""

    @staticmethod
    def spaces(game):
        return Spaces(2, Discrete(game.max_cycles + 1), Discrete(2))

    @classmethod
    def state_space(cls, game):
        return Box(-1, 1, (1,))

    def begin(self):
        self.bonus = self.rng.uniform(-1, 1, (self.episodes, 1))

    def states(self):
        return self.bonus

    def advance(self, actions):
        return Step(self.cycle + self.game.pay * self.bonus * [1, -1])

    def observe(self):
        return np.full((self.episodes, 2), self.cycle)


CLOCK = Task(name="clock", settings=Rounds, rules=Clock, recipes={"fast": {"network": "mlp"}})


def trained(config, iterations, state=None):
    algorithm = config.build_algo()
    if state:
        algorithm.set_state(pickle.loads(pickle.dumps(state)))
    for _ in range(iterations):
        algorithm.train()
    return algorithm


def outcome(algorithm):
    return algorithm.learner_group.get_weights(), algorithm.history


def test_staggered_episodes_go_on_across_iterations_and_start_again():
    steps = []

    def keep(rewards):
        steps.append(rewards[::2, :, 0].tolist())
        return rewards

    sizes = {"fragment_length": 4, "train_batch_size": 24, "minibatch_size": 24, "staggered_groups": 3}
    algorithm = trained(task_config(CLOCK, **sizes, pay=0, reward_fn=keep, reward_scale=1), 3)
    start, middle, end = [0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 0, 0]
    assert steps == [[start, end, middle], [middle, start, end], [end, middle, start]]
    assert [row["return"] for row in algorithm.history] == [45] * 3  # of whole episodes
    assert [row["env_steps"] for row in algorithm.history] == [20, 40, 60]


@pytest.mark.parametrize("terminal_end", ["never", "always"])
def test_a_value_follows_a_fragment_s_end_unless_the_episode_ends_there(terminal_end):
    sizes = {"fragment_length": 5, "train_batch_size": 10, "minibatch_size": 10}
    algorithm = task_config(CLOCK, **sizes, terminal_end=terminal_end).build_algo()
    sample = algorithm.fragments.sample(algorithm.env_runner, 0, False, False)
    assert sample.first_steps.tolist() == [0, 5]
    assert sample.data["agent_0"]["terminateds"].sum(axis=1).tolist() == [0, terminal_end == "always"]


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("harvest", HARVEST | {"team_reward": False, "envy": 1, "alignment_weight": 0.1}),
        ("harvest", HARVEST | {"network": "lstm", "scenario": "greedy", "hidden_size": 8}),
        (COUNTDOWN, {"fragment_length": 2, "pairs": 2, "critic": "central", "paid_iterations": 1}),
        (AIM, {"fragment_length": 4, "max_seq_len": 3}),
    ],
    ids=["methods", "memory and scripted players", "early ends, stages and a pool", "continuous"],
)
def test_a_run_resumes_to_the_same_bits_in_the_middle_of_its_episodes(task, settings):
    config = task_config(task, **settings)
    unbroken = trained(config, 1)
    resumed = trained(config, 3, unbroken.get_state())
    for _ in range(3):
        unbroken.train()
    np.testing.assert_equal(outcome(resumed), outcome(unbroken))


def test_a_game_that_does_not_repeat_is_refused_when_it_resumes():
    calls = itertools.count()
    rules = type("Drifting", (Clock,), {"advance": lambda self, actions: Step(0 * actions + next(calls))})
    config = task_config(dataclasses.replace(CLOCK, name="drifting", rules=rules), fragment_length=4)
    with pytest.raises(InputError, match="did not repeat"):
        trained(config, 0, trained(config, 1).get_state())


def test_a_shared_network_learns_the_same_on_any_number_of_cores_and_what_torch_learns(monkeypatch):
    config = task_config("harvest", **HARVEST | {"train_batch_size": 3200, "minibatch_size": 3200})
    monkeypatch.setattr(eligibility, "MINIBATCHES_BEFORE_TAPE", 0)
    one, three = (trained(config.copy().resources(num_cpus_for_main_process=cores), 1) for cores in (1, 3))
    assert one.history[0]["agent_0/on_tape"] == 1
    np.testing.assert_equal(outcome(one), outcome(three))
    in_torch = trained(config.training(use_tape=False), 1)
    for name in ("central_vf_loss", "vf_loss", "entropy", "kl"):
        assert one.history[0][f"agent_0/{name}"] == pytest.approx(
            in_torch.history[0][f"agent_0/{name}"], rel=0.01
        )


@pytest.mark.parametrize("share_parameters", [False, True])
def test_a_central_critic_explains_what_only_the_global_state_shows(share_parameters, tmp_path):
    settings = {"train_batch_size": 1000, "minibatch_size": 100, "lr": 0.01, "gamma": 0, "pay": 10}
    settings |= {"share_parameters": share_parameters, "reward_scale": 0.1}
    local, central = (
        trained(task_config(CLOCK, **settings, critic=kind), 8) for kind in ("local", "central")
    )
    assert local.history[-1]["agent_0/vf_loss"] > 0.2  # the bonus's variance is 1/3
    assert central.history[-1]["agent_0/vf_loss"] < 0.03
    central.export_agents(tmp_path)
    agent = coop_envs.load_agents(tmp_path)[0]
    assert agent.weights.keys() == local.learner_group.get_weights()["agent_0"].keys()
    assert agent.values(agent.forward(np.zeros(1, int), {})) is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fragment_length": 7}, "must be a multiple of fragment_length"),
        ({"fragment_length": 5, "past_self_share": 0.5}, "needs whole episodes"),
        ({"fragment_length": 5, "num_env_runners": 1}, "needs whole episodes"),
        ({"critic": "central", "runner": "stock"}, "runner=stock needs"),
        ({"staggered_groups": 2}, "no effect without fragment_length"),
    ],
)
def test_what_would_be_left_out_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        task_config(CLOCK, **settings)
