"""A game whose seats differ, and agent files that play well in one seat alone."""

import dataclasses
import json

import numpy as np
from gymnasium.spaces import Box, Discrete

from coop_envs import BatchedGame, GameSettings, Scenario, Spaces, Step, Task, save_agent
from coop_envs.agents.coding import Inputs, Outputs
from coop_envs.agents.network import Network, weight_shapes

SEATS = 4
INCOMES = np.array([0.0, 100, 200, 300])


class OneRound(GameSettings):
    max_cycles: int = 1
    weather: float = 0


class Trades(BatchedGame):
    """Seat k works by taking action k. Each seat that works pays everyone 1, on top of unequal incomes."""

    event_names = ("worked",)

    @staticmethod
    def spaces(game):
        return Spaces(SEATS, Box(0, 1, (1,)), Discrete(SEATS + 1))

    def begin(self):
        self.luck = self.game.weather * self.rng.normal(size=(self.episodes, 1))

    def advance(self, actions):
        worked = actions == np.arange(SEATS)
        return Step(INCOMES + self.luck + worked.sum(axis=1, keepdims=True), {"worked": worked})

    def observe(self):
        return np.zeros((self.episodes, SEATS, 1))


SMALL = {"hidden_size": 4, "train_batch_size": 16, "minibatch_size": 16, "max_seq_len": 1, "iterations": 1}
TRADES = Task(
    name="trades",
    settings=OneRound,
    rules=Trades,
    players={"idler": lambda observation, state: (SEATS, state)},
    defector="idler",
    recipes={"fast": SMALL},
)


def among(partners):
    return dataclasses.replace(TRADES, scenarios=[Scenario("crew", partners=partners)])


def worker(seat, action=None, mark=0, **notes):
    """An agent of this seat that always takes one action. `mark` sets its weights apart from another's."""
    inputs, outputs = Inputs(1), Outputs(SEATS + 1)
    weights = {name: np.zeros(shape) for name, shape in weight_shapes("rnn", inputs, 2, outputs).items()}
    weights["policy.bias"][seat if action is None else action] = 100
    weights["input.bias"][:] = seat + 1
    weights["value.bias"][:] = mark
    notes = {"task": "trades", "seat": str(seat), "game": json.dumps(OneRound().as_json()), **notes}
    return Network(weights, inputs, outputs, notes)


def save_team(folder, agents=None):
    folder.mkdir(parents=True)
    for index, agent in enumerate(agents or map(worker, range(SEATS))):
        save_agent(agent, folder / f"agent_{index}.safetensors")
    return str(folder)
