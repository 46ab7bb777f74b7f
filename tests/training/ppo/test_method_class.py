"""A user's Method in PPO: what it sees, what it changes, and how it resumes."""

import threading

import numpy as np
import pytest
import torch

from coop_envs import InputError, Method, Task
from coop_envs.running.recipes import opened
from coop_training import task_config
from coop_training.ppo.learning.learner import TaskPPOLearner
from tests.own_tasks import COUNTDOWN, SMALL, Aim, Rounds
from tests.training.ppo.test_algorithm import trained, weights
from tests.training.ppo.test_methods import TINY, learned

pytestmark = pytest.mark.usefixtures("ray_started")
MATRIX = {"max_cycles": 10, "train_batch_size": 80, "minibatch_size": 40, "hidden_size": 8, "iterations": 4}


class MyInequity(Method):
    behind: float = 2.0
    ahead: float = 1.0

    def rewards(self, batch):
        smoothed = self.running_sums(batch, batch.rewards, 0.9)
        cost = np.zeros(smoothed.shape)
        for other in range(self.spaces.seats):
            lead = smoothed[..., other, None] - smoothed
            cost += np.where(lead > 0, self.behind * lead, -self.ahead * lead)
        return batch.rewards - cost / (self.spaces.seats - 1)


class MyAlignment(Method):
    weight: float = 0.5

    def advantages(self, batch, advantages):
        sums = self.running_sums(batch, advantages, 0.9)
        others = (advantages.sum(-1, keepdims=True) - advantages) / (self.spaces.seats - 1)
        return advantages + self.weight * (sums - advantages) * others


@pytest.mark.parametrize(
    ("method", "built_in"), [(MyInequity, {"envy": 2, "guilt": 1}), (MyAlignment, {"alignment_weight": 0.5})]
)
def test_a_copy_of_a_built_in_method_gives_the_same_bits(method, built_in):
    np.testing.assert_equal(learned(method=method), learned(**built_in))


class Vandal(Method):
    """Overwrites all that it is shown, and draws from every generator, but changes nothing."""

    def rewards(self, batch):
        rewards = batch.rewards.copy()
        self.learn(batch)
        return rewards

    def learn(self, batch):
        np.random.random(), torch.rand(3), self.rng.random()
        for array in (batch.rewards, batch.actions, batch.observations, *batch.events.values()):
            array[:] = 7
        batch.first_steps[:] = 1


def test_a_method_cannot_disturb_ppo_or_another_method():
    settings = {"envy": 1, "alignment_weight": 1}
    np.testing.assert_equal(learned(method=Vandal, **settings), learned(**settings))


class Witness(Method):
    def setup(self):
        self.batches = []

    def rewards(self, batch):
        self.batches.append(batch)
        return batch.rewards

    def advantages(self, batch, advantages):
        assert advantages.shape == batch.played.shape
        return advantages

    def loss(self, minibatch):
        batch = minibatch.batch
        assert minibatch.take(batch.played).all()
        seats = minibatch.take(np.indices(batch.rewards.shape)[2])
        assert (seats == int(minibatch.agent[-1])).all()
        # The module, given the observations that the method sees, gives the outputs from which PPO learns.
        again = minibatch.module.forward_inference({"obs": minibatch.take(batch.observations)})
        torch.testing.assert_close(again["action_dist_inputs"], minibatch.outputs)
        chosen = minibatch.outputs.log_softmax(-1).gather(1, minibatch.take(batch.actions)[:, None])
        torch.testing.assert_close(chosen[:, 0], minibatch.log_probs)
        self.log("rows", len(seats))
        return 0


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"runner": "stock"},
        pytest.param({"num_env_runners": 2}, marks=pytest.mark.slow),
        {"fragment_length": 2},
    ],
)
def test_a_method_sees_each_step_in_its_place_and_no_random_play(settings):
    config = task_config(COUNTDOWN, **TINY, **settings, paid_iterations=2, network="mlp", method=Witness)
    algorithm = trained(config)
    batches = algorithm.methods._methods["method"].batches
    assert [batch.iteration for batch in batches] == [0, 1]
    batch = batches[-1]
    assert batch.played[..., 0].sum() == np.diff([row["env_steps"] for row in algorithm.history])
    assert batch.rewards.any()
    np.testing.assert_equal(batch.events["waited"], batch.rewards)
    assert not batch.rewards[~batch.played].any()
    assert algorithm.history[-1]["rows"] > 10
    algorithm.stop()


class Predictor(torch.nn.Linear):
    pass


class Stateful(Method):
    """Uses every hook, and every kind of state."""

    pull: float = 1.0

    def setup(self):
        self.head = Predictor(8, 2)
        self.adam = torch.optim.Adam(self.head.parameters(), 0.1)
        self.mean = np.zeros(2)
        self.draw = self._noise

    def _noise(self):
        return self.rng.random() + np.random.random() + torch.rand(()).item() + self.mean

    def rewards(self, batch):
        return self.running_sums(batch, batch.rewards, 0.5) + self.draw()

    def advantages(self, batch, advantages):
        self.mean += advantages.std(axis=(0, 1))
        return advantages * self.mean

    def loss(self, minibatch):
        others = minibatch.take(minibatch.batch.actions[..., ::-1])
        error = torch.nn.functional.cross_entropy(self.head(minibatch.hidden), others)
        self.log("error", error)
        return self.pull * error * self.rng.random()

    def learn(self, batch):
        self.pull *= 0.9
        if batch.iteration % 3 == 0:  # so that the checkpoint falls where gradients are adding up
            self.adam.step()
            self.adam.zero_grad()
        self.log("bias", self.head.bias[0])


@pytest.mark.parametrize("settings", [{"runner": "stock"}, {"fragment_length": 4, "critic": "central"}])
def test_a_method_resumes_exactly_with_all_its_state(tmp_path, settings):
    config = task_config("matrix-game", **MATRIX, **settings, method=Stateful)
    algorithm = config.build_algo()
    algorithm.train()
    algorithm.train()
    algorithm.save_to_path(tmp_path)
    expected = list(trained(config, algorithm).history), weights(algorithm)
    resumed = type(algorithm).from_checkpoint(str(tmp_path))
    np.testing.assert_equal((trained(config, resumed).history, weights(resumed)), expected)
    assert "bias" in (tmp_path / "metrics.csv").read_text()


class Favouring(Method):
    action: int = 0

    def loss(self, minibatch):
        return -10 * minibatch.outputs.log_softmax(-1)[:, self.action].mean()


def test_a_loss_moves_the_policy_and_alone_leaves_the_tape():
    def last_row(**settings):
        config = task_config("matrix-game", **MATRIX, lr=0.03, num_epochs=5)
        return trained(config.training(method=Vandal).training(**settings)).history[-1]

    rows = [last_row(method=Favouring, action=action) for action in (0, 1)]
    assert abs(rows[0]["cooperation"] - rows[1]["cooperation"]) > 0.9
    assert rows[0]["agent_0/on_tape"] == 0
    assert last_row(method=MyAlignment, weight=0.1)["agent_0/on_tape"] == 1


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda self, minibatch: minibatch.log_probs, "of shape"),
        (lambda self, minibatch: minibatch.log_probs.mean().item(), "without gradients"),
        (lambda self, minibatch: None, "without gradients"),
        (lambda self, minibatch: minibatch.log_probs.mean() / 0, "not finite"),
    ],
)
def test_a_loss_that_could_not_be_descended_is_refused_with_its_line(loss, message):
    with pytest.raises(InputError, match=rf"test_method_class.py, line \d+, in loss: .*{message}"):
        learned(method=type("Mine", (Method,), {"loss": loss}))


def test_what_rllib_cannot_serve_is_refused():
    with pytest.raises(InputError, match="remote learner"):
        task_config(COUNTDOWN, method=MyAlignment).learners(num_learners=1).validate()
    with pytest.raises(InputError, match="framework has a name that RLlib uses"):
        task_config(
            COUNTDOWN, method=type("Mine", (Vandal,), {"__annotations__": {"framework": int}, "framework": 1})
        )


def test_a_game_keeps_names_that_ppo_s_later_settings_have_too():
    class Older(Rounds):
        method: str = "vote"
        critic: float = 0.5
        team_reward: float = 2.0
        staggered_groups: int = 1

    def run(settings, **values):
        task = Task(name="older", settings=settings, rules=Aim, recipes={"fast": SMALL})
        return task, trained(task_config(task, iterations=1, **values))

    values = {"method": "lot", "critic": 0.1, "team_reward": 3.0, "staggered_groups": 2}
    task, algorithm = run(Older, **values)
    assert values.items() <= dict(algorithm.plan.game).items()
    assert values.items() <= opened(task, values).items()
    np.testing.assert_equal(weights(algorithm), weights(run(Rounds)[1]))


class Watcher(Method):
    def loss(self, minibatch):
        if not hasattr(self, "network"):
            self.network, self.weight = minibatch.module, minibatch.module.policy.weight
        return 0

    def learn(self, batch):
        self.log("size", self.network.value.weight.norm() + self.weight.norm())


def test_a_method_that_keeps_a_network_has_the_live_one_after_resuming():
    config = task_config("matrix-game", **MATRIX, method=Watcher)
    unbroken, resumed = config.build_algo(), config.build_algo()
    first = unbroken.train()["size"]
    resumed.set_state(unbroken.get_state())
    assert resumed.train()["size"] == unbroken.train()["size"] != first


def test_a_user_s_learner_is_never_called_from_two_threads():
    threads = set()

    class Counting(TaskPPOLearner):
        def compute_loss_for_module(self, **arguments):
            threads.add(threading.get_ident())
            return super().compute_loss_for_module(**arguments)

    config = task_config("matrix-game", **MATRIX).learners(learner_class=Counting)
    config.resources(num_cpus_for_main_process=2).build_algo().train()
    assert len(threads) == 1
