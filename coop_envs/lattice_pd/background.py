"""The lattice dilemma's background players and scripted baseline."""

from typing import Any

import numpy as np

from coop_envs.focal import Background, LearningBackground
from coop_envs.lattice_pd.rules import DEFECT
from coop_envs.lattice_pd.scenarios import Cast
from coop_envs.lattice_pd.settings import Game, Training
from coop_envs.lattice_pd.simulation import Lattice

SCRIPTED_BASELINE = "Tit-for-Tat"


class Defectors(Background):
    def act(self, env: Any) -> list[Any]:
        return [DEFECT] * len(env.possible_agents)

    def forget(self) -> None:
        """They have nothing to forget, begin or learn."""

    def begin(self, env: Any, rng: np.random.Generator) -> None:
        pass

    def learn(self, env: Any, rewards: list[float]) -> None:
        pass


def make_background(cast: Cast, game: Game) -> Background:
    Training.check_players(game, cast)
    return Defectors() if cast.defectors else LearningBackground(Lattice, cast, cast.warm_up)


def scripted_baseline(rng: np.random.Generator) -> Any:
    """Tit-for-Tat among four neighbours."""
    return lambda observation, state: (int(rng.integers(4) < observation // 2), state)
