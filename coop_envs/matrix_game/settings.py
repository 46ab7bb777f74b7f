"""The matrix game's settings and recipes."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from coop_envs.core.settings import GameSettings, is_default

DEFECT, COOPERATE = range(2)
Payoff = Annotated[float, Field(ge=-1e6, le=1e6)]


class Payoffs(NamedTuple):
    reward: float
    sucker: float
    temptation: float
    punishment: float


GAMES = {
    "prisoners_dilemma": Payoffs(-1, -3, 0, -2),  # Foerster et al. (2018)
    "stag_hunt": Payoffs(3, 0, 2, 1),
    "chicken": Payoffs(0, -1, 1, -10),
}


class Game(GameSettings):
    """The matrix game's settings. Each is a keyword argument, which its field's description explains."""

    symmetric: ClassVar[bool] = True

    max_cycles: int = Field(16, ge=1, le=100_000, description="Rounds in an episode")
    game: Literal["prisoners_dilemma", "stag_hunt", "chicken"] = Field(
        "prisoners_dilemma", description="The game that supplies each of the four payoffs that is not set"
    )
    reward: Payoff | None = Field(None, description="R, for cooperating with a cooperator")
    sucker: Payoff | None = Field(None, description="S, for cooperating with a defector")
    temptation: Payoff | None = Field(None, description="T, for defecting on a cooperator")
    punishment: Payoff | None = Field(None, description="P, for defecting on a defector")

    @model_validator(mode="after")
    def _game_has_an_effect(self) -> Self:
        if len(self._given_payoffs()) == len(Payoffs._fields) and not is_default(self, "game"):
            raise ValueError("game has no effect when all four payoffs are given")
        return self

    @property
    def payoffs(self) -> Payoffs:
        """The payoffs R, S, T and P: those that were set, and the named game's for the rest."""
        return GAMES[self.game]._replace(**self._given_payoffs())

    @property
    def matrix(self) -> list[list[float]]:
        """A player's payoff, indexed [own action][other's action]."""
        payoffs = self.payoffs
        return [[payoffs.punishment, payoffs.temptation], [payoffs.sucker, payoffs.reward]]

    def _given_payoffs(self) -> dict[str, float]:
        return {name: value for name, value in self if name in Payoffs._fields and value is not None}


RECIPES: dict[str, dict[str, Any]] = {
    "fast": {
        "hidden_size": 32,
        "iterations": 60,
        "train_batch_size": 2048,
        "minibatch_size": 1024,
        "num_epochs": 1,
        "max_seq_len": 16,
    },
    "alignment": {
        "share_parameters": True,
        "iterations": 600,
        "minibatch_size": 2048,
        "lr": 0.006,
        "gamma": 0.9,
        "lambda_": 0.0,
        "reward_scale": 1.0,
        "advantage_scaling": "centre",
        "vf_loss_coeff": 0.25,
        "entropy_coeff": 1.0,  # with less, they fix on defecting before they learn to reciprocate
        "alignment_weight": 1.0,
        "past_self_share": 0.5,
    },
}
