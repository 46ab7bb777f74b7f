"""Many episodes of the Coin Game at once."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from coop_envs.coin_game import render, rules
from coop_envs.coin_game.settings import Game
from coop_envs.core.arrays import Array
from coop_envs.game.batched_game import BatchedGame, Spaces, Step
from coop_envs.jit.streams import draw_keys


class CoinBatch(BatchedGame[Game]):
    """Many episodes of the Coin Game at once. Its arguments are those of `BatchedGame`.

    `boards` holds each episode's true state. Do not write to it.
    """

    event_names = rules.EVENTS
    checked = False
    frames_per_second = 2

    @staticmethod
    def spaces(game: Game) -> Spaces:
        return Spaces(2, Box(0, 1, (rules.OBSERVATION_SIZE,), np.float32), Discrete(rules.ACTIONS))

    def begin(self) -> None:
        self.boards = np.zeros(self.episodes, rules.BOARD)
        self.boards["key"] = draw_keys(self.rng, self.episodes)
        self.boards["tiles"] = self.rng.integers(rules.TILES, size=(self.episodes, 2))
        self.boards["owner"] = self.rng.integers(2, size=self.episodes)
        self.boards["last_actions"] = rules.NO_ACTION
        rules.place_first_coins(self.boards)

    def advance(self, actions: Array) -> Step:
        rewards, events = rules.step(self.boards, actions, self.cycle + 1)
        return Step(rewards, dict(zip(rules.EVENTS, events, strict=True)))

    def observe(self) -> Array:
        return rules.observe(self.boards)

    def text(self, episode: int) -> str:
        return render.text(self.boards[episode], self.cycle, self.rewards[episode])

    def frame(self, episode: int) -> Array:
        return render.frame(self.boards[episode], self.cycle, self.rewards[episode])
