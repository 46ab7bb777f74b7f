"""The group dilemma's background players and scripted baseline."""

from typing import Any

import numpy as np

from coop_envs.focal import Background, LearningBackground
from coop_envs.group_pd.rules import MEAN, PAYOFF
from coop_envs.group_pd.scenarios import Cast
from coop_envs.group_pd.settings import Game, Players
from coop_envs.group_pd.simulation import Society

SCRIPTED_BASELINE = "justified snobism"


def make_background(cast: Cast, game: Game) -> Background:
    return LearningBackground(Society, cast, cast.warm_up)


def scripted_baseline(rng: np.random.Generator) -> Any:
    step = Players().snob_step
    return lambda seen, state: (min(seen[MEAN] + step * (seen[PAYOFF] >= 0), 1), state)
