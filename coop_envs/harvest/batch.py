"""Many episodes of Harvest at once."""

import numpy as np
from gymnasium.spaces import Box

from coop_envs.core.arrays import Array
from coop_envs.game.batched_game import Spaces
from coop_envs.harvest.settings import Game
from coop_envs.orchard import rules
from coop_envs.orchard.batch import OrchardBatch, orchard_spaces
from coop_envs.orchard.board import CLEAN, WATER, lay_out


class HarvestBatch(OrchardBatch[Game]):
    """Many episodes of Harvest at once. Its arguments are those of `BatchedGame`."""

    codes = WATER  # Harvest lacks the codes from here on, as it lacks the last action and the last event.
    event_names = rules.EVENTS[: rules.CLEANED]

    @staticmethod
    def spaces(game: Game) -> Spaces:
        return orchard_spaces(game, HarvestBatch.codes, actions=CLEAN)

    @classmethod
    def state_space(cls, game: Game) -> Box:
        return Box(0, 1, (len(lay_out(game.map).board.orchard) + 2,), np.float32)

    def states(self) -> Array:
        """Returns whether each orchard cell has an apple, the share that do, and the share of the episode played."""
        states = np.empty((self.episodes, len(self.board.orchard) + 2), np.float32)
        rules.describe_orchard(
            self.board.orchard, self.world.ground, self.cycle / self.game.max_cycles, states
        )
        return states
