"""A public goods game of seven seats, whose scores are known exactly."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from coop_envs import BatchedGame, GameSettings, Metric, Scenario, Spaces, Step, Task
from coop_envs.game.players import Constant


class Village(GameSettings):
    max_cycles: int = 1
    villagers: int = 7
    weather: float = 0
    view: int = 1

    @property
    def symmetric(self):
        return True


class Giving(BatchedGame):
    """A gift costs its giver 3, and pays everyone 1. The weather pays all seats of an episode alike."""

    event_names = ("gave",)

    @staticmethod
    def spaces(game):
        return Spaces(game.villagers, Box(0, 1, (game.view,)), Discrete(2))

    def begin(self):
        self.luck = self.game.weather * self.rng.normal(size=(self.episodes, 1))

    def advance(self, actions):
        return Step(actions.sum(axis=1, keepdims=True) - 3 * actions + self.luck, {"gave": actions})

    def observe(self):
        return np.zeros((self.episodes, self.seats, self.game.view))


def gifts(totals):
    return totals["gave"].sum(axis=1)


def givers_return(totals):
    return (totals["return"] * totals["gave"]).sum(axis=1) / gifts(totals)


VILLAGE = Task(
    name="village",
    settings=Village,
    rules=Giving,
    players={"giver": Constant(1), "keeper": Constant(0)},
    defector="keeper",
    scenarios=(
        Scenario("mixed", seats={"giver": 2, "keeper": 4}),
        Scenario("majority", seats={"keeper": 2}, focal=5),
        Scenario("keepers", partners="keeper"),
    ),
    metrics=(
        Metric("gifts", "Gifts", from_episode=gifts),
        Metric("givers_return", "A giver's return", from_episode=givers_return),
    ),
    recipes={
        "fast": {
            "hidden_size": 4,
            "train_batch_size": 16,
            "minibatch_size": 16,
            "max_seq_len": 1,
            "iterations": 1,
        }
    },
)
