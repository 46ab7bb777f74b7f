"""The lattice dilemma's scenarios, and its scripted players for one seat. No agent ships, so all are held out."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from coop_envs.core.arrays import Array
from coop_envs.core.settings import MAX_STEPS, is_default
from coop_envs.game.players import Constant, Player, Seats
from coop_envs.lattice_pd.game_settings import Game
from coop_envs.lattice_pd.measures import check_rule_names
from coop_envs.lattice_pd.rules import COOPERATE, DEFECT
from coop_envs.lattice_pd.settings import Players, Training
from coop_envs.lattice_pd.simulation import Lattice
from coop_envs.population.background import PopulationPlayer
from coop_envs.tasks.scenario import Background, Scenario


class TitForTat(Player):
    """Repeats the last action of a random neighbour."""

    def act(self, seats: Seats, memory: None, rng: np.random.Generator) -> tuple[Array, None]:
        neighbours = seats.batch.degrees[seats.seat]
        if seats.batch.game.strategies > 2:
            up_to_each = seats.observations[:, 1:].cumsum(axis=1)
            return (up_to_each <= rng.integers(neighbours)[:, None]).sum(axis=1), None
        cooperators = seats.batch.game.as_numbers(seats.observations) // 2
        return rng.integers(neighbours) < cooperators, None


PLAYERS = {"tit_for_tat": TitForTat(), "defector": Constant(DEFECT), "cooperator": Constant(COOPERATE)}


class Neighbours(Players, Background):
    """The settings of a scenario's background, which is the lattice's other players."""

    warm_up: int = Field(0, ge=0, le=MAX_STEPS, description="Steps that the background first plays by itself")
    defectors: bool = Field(False, description="Everyone always defects, and no one learns")

    @model_validator(mode="after")
    def _defectors_have_no_settings(self) -> Self:
        if self.defectors and not all(is_default(self, name) for name, _ in self if name != "defectors"):
            raise ValueError("defectors have no other settings")
        return self

    def changed(self, values: Mapping[str, Any]) -> Self:
        """Returns a copy with these values. New `rules` drop the scenario's `tft_share`, which was for the old ones."""
        return super().changed({"tft_share": None, **values} if "rules" in values else values)

    def players(self, game: Game) -> list[Player]:
        if self.defectors:
            return [PLAYERS["defector"]]
        Training.check_players(game, self)
        check_rule_names(self.rules)
        Training.check_environment(game, self, "a scenario")
        return [PopulationPlayer(Lattice, self, self.warm_up)]


def _scenario(name: str, description: str, **settings: object) -> Scenario:
    return Scenario(name, description, background=Neighbours(**settings))


SCENARIOS = (
    _scenario("tit_for_tat", "Everyone repeats a random neighbour's last action", tft_share=1),
    _scenario("q_learners", "Q-learners who have played 100,000 steps", tft_share=0, warm_up=100_000),
    _scenario("defectors", "Everyone always defects", defectors=True),
    _scenario("structural", "Half are Q-learners and half TFT, after 100,000 steps", warm_up=100_000),
    _scenario(
        "probabilistic",
        "Q-learning and TFT in probabilistic mixing, after 10,000 steps",
        mixing="probabilistic",
        warm_up=10_000,
    ),
    _scenario(
        "adaptive",
        "Q-learning and TFT in adaptive mixing, after 10,000 steps",
        mixing="adaptive",
        warm_up=10_000,
    ),
)
