"""Two small games, written as a user would, with Dict observations, action masks and MultiDiscrete actions."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

import coop_envs


class ShortGame(coop_envs.GameSettings):
    max_cycles: int = 8


class Market(coop_envs.BatchedGame):
    """Each seat buys from one of four stalls, of which some are closed. The best open stall must be learned.

    A stall pays its price, 1 more if it is the seat's favourite, and 1 more if its goods are ripe (code 2).
    Random play earns about 1.09 a step, and the best play about 1.60.
    """

    event_names = ("best",)

    @staticmethod
    def spaces(game):
        observation = Dict(
            prices=Box(0, 1, (4,)),
            favourite=Discrete(4),
            goods=MultiDiscrete(np.full((2, 2), 3), dtype=np.uint8),
            action_mask=MultiBinary(4),
        )
        return coop_envs.Spaces(2, observation, Discrete(4))

    def begin(self):
        shape = (self.episodes, self.seats)
        self.prices = self.rng.random((*shape, 4))
        self.favourite = self.rng.integers(4, size=shape)
        self.goods = self.rng.integers(3, size=(*shape, 4))
        surely_open = self.rng.integers(4, size=(*shape, 1))
        self.open = (self.rng.random((*shape, 4)) < 0.5) | (np.arange(4) == surely_open)

    def worth(self):
        return self.prices + (np.arange(4) == self.favourite[..., None]) + (self.goods == 2)

    def advance(self, actions):
        assert np.take_along_axis(self.open, actions[..., None], -1).all(), "a closed stall was chosen"
        worth = self.worth()
        rewards = np.take_along_axis(worth, actions[..., None], -1)[..., 0]
        best = actions == (worth * self.open).argmax(-1)
        self.begin()
        return coop_envs.Step(rewards, {"best": best})

    def observe(self):
        goods = self.goods.reshape(self.episodes, self.seats, 2, 2)
        return {"prices": self.prices, "favourite": self.favourite, "goods": goods, "action_mask": self.open}


class Locks(coop_envs.BatchedGame):
    """Each seat sets two dials, and earns 1 for each that matches its code. Two wrong dials may end the episode.

    The best play earns 2 a step and never ends early.
    """

    event_names = ("opened",)

    @staticmethod
    def spaces(game):
        return coop_envs.Spaces(2, MultiDiscrete([3, 2]), MultiDiscrete([3, 2]))

    def begin(self):
        self.code = self.rng.integers([3, 2], size=(self.episodes, self.seats, 2))

    def advance(self, actions):
        right = (actions == self.code).sum(-1)
        alarm = (right == 0).any(-1) & (self.rng.random(self.episodes) < 0.5)
        self.begin()
        return coop_envs.Step(right, {"opened": right == 2}, alarm)

    def observe(self):
        return self.code


class MaskedLocks(Locks):
    """As `Locks`, but one wrong place of the first dial is masked, and the last observation allows no action."""

    @staticmethod
    def spaces(game):
        observation = Dict(code=MultiDiscrete([3, 2]), action_mask=MultiBinary(5))
        return coop_envs.Spaces(2, observation, MultiDiscrete([3, 2]))

    def begin(self):
        super().begin()
        self.alarm = np.zeros(self.episodes, bool)

    def advance(self, actions):
        jammed = (self.code[..., 0] + 1) % 3
        assert (actions[..., 0] != jammed)[~self.terminated].all(), "a jammed place was chosen"
        step = super().advance(actions)
        self.alarm = step.terminated
        return step

    def observe(self):
        mask = np.arange(5) != (self.code[..., :1] + 1) % 3
        mask[self.alarm | (self.cycle == self.game.max_cycles)] = False
        return {"code": self.code, "action_mask": mask}


market = coop_envs.Task(name="market", settings=ShortGame, rules=Market)
locks = coop_envs.Task(name="locks", settings=ShortGame, rules=Locks)
masked_locks = coop_envs.Task(name="masked-locks", settings=ShortGame, rules=MaskedLocks)
