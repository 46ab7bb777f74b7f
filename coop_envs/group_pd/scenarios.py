"""The group dilemma's scenarios, and its scripted players for one seat. No agent ships, so all are held out."""

import numpy as np
from pydantic import Field

from coop_envs.core.arrays import Array
from coop_envs.core.settings import MAX_STEPS
from coop_envs.game.players import Constant, Player, Seats
from coop_envs.group_pd.rules import MEAN, PAYOFF
from coop_envs.group_pd.settings import Game, Players
from coop_envs.group_pd.simulation import Society
from coop_envs.population.background import PopulationPlayer
from coop_envs.tasks.scenario import Background, Scenario

SNOB_STEP = Players().snob_step


class Snob(Player):
    """Plays justified snobism: it gives a little more than the group's last mean, or that mean after a loss."""

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        seen = seats.observations
        return np.minimum(seen[:, MEAN] + SNOB_STEP * (seen[:, PAYOFF] >= 0), 1), None


PLAYERS = {"snob": Snob(), "free_rider": Constant(0.0)}


class Members(Players, Background):
    """The settings of a scenario's background, which is a society that learns as it plays."""

    warm_up: int = Field(
        0, ge=0, le=MAX_STEPS, description="Time steps that the society first plays by itself"
    )

    def players(self, game: Game) -> list[Player]:
        return [PopulationPlayer(Society, self, self.warm_up)]


def _scenario(name: str, description: str, **settings: object) -> Scenario:
    return Scenario(name, description, background=Members(**settings))


SCENARIOS = (
    _scenario("snobs", "Everyone plays justified snobism", strategies=["JS"]),
    _scenario("free_riders", "No one ever gives anything", strategies=["NA"]),
    _scenario(
        "learning_society",
        "Birk's learners with the paper's roulette wheel, after 200 time steps",
        warm_up=200,
    ),
)
