"""Many episodes of Cleanup at once."""

import numpy as np
from gymnasium.spaces import Box

from coop_envs.cleanup.settings import Game
from coop_envs.core.arrays import Array
from coop_envs.game.batched_game import Spaces
from coop_envs.orchard import rules
from coop_envs.orchard.batch import OrchardBatch, orchard_spaces
from coop_envs.orchard.board import CLEAN, CLEAN_MARK


class CleanupBatch(OrchardBatch[Game]):
    """Many episodes of Cleanup at once. Its arguments are those of `BatchedGame`."""

    codes = CLEAN_MARK + 1
    event_names = rules.EVENTS

    @staticmethod
    def spaces(game: Game) -> Spaces:
        return orchard_spaces(game, CleanupBatch.codes, actions=CLEAN + 1)

    @classmethod
    def state_space(cls, game: Game) -> Box:
        return Box(0, 1, (rules.RIVER_STATE_SIZE,), np.float32)

    def states(self) -> Array:
        """Returns five shares: of dirty water, of full growth, of apples, of players in the orchard, and of time."""
        states = np.empty((self.episodes, rules.RIVER_STATE_SIZE), np.float32)
        progress = self.cycle / self.game.max_cycles
        rules.describe_river(self.board, self.world, self.game.dirt_limit, progress, states)
        return states

    def _caption(self, episode: int) -> str:
        return f"{super()._caption(episode)}, {self.world.dirt[episode] / self.board.water_cells:.0%} dirty"
