"""The matrix game's settings and recipes."""

import re
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from coop_envs.core.arrays import Array
from coop_envs.core.payoff_tables import MAX_PAYOFF, Table, parse_table
from coop_envs.core.settings import Added, GameSettings, is_default, is_none, split_list

DEFECT, COOPERATE = "defect", "cooperate"
Payoff = Annotated[float, Field(ge=-MAX_PAYOFF, le=MAX_PAYOFF)]


def _names_text(names: Any) -> str | None:
    """Returns the actions' checked names, joined by plus signs."""
    if is_none(names):
        return None
    listed = [*map(str, names)] if isinstance(names, list | tuple) else split_list(str(names))
    if len(set(listed)) < len(listed) or not all(re.fullmatch(r"[a-z0-9_]{1,12}", name) for name in listed):
        raise ValueError("should be different names of up to 12 lower-case letters, as in cooperate+defect")
    return "+".join(listed)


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
    """The settings of the matrix game, each given as a keyword argument."""

    layout: ClassVar[tuple[str, ...]] = ("action_names",)

    max_cycles: int = Field(16, ge=1, le=100_000, description="Rounds in an episode")
    game: Literal["prisoners_dilemma", "stag_hunt", "chicken"] = Field(
        "prisoners_dilemma",
        description="Named game that supplies the payoffs R, S, T and P unless you set them",
    )
    reward: Payoff | None = Field(None, description="Payoff R, when both cooperate")
    sucker: Payoff | None = Field(None, description="Payoff S, for cooperating with a defector")
    temptation: Payoff | None = Field(None, description="Payoff T, for defecting against a cooperator")
    punishment: Payoff | None = Field(None, description="Payoff P, when both defect")
    table: Table = Field(
        None, description="Payoff matrix of agent_0, with a row for each of its actions, as in 3 0/5 1"
    )
    column_table: Table = Field(
        None, description="Payoff matrix of agent_1, laid out like table. Without it, the game is symmetric."
    )
    actions: Annotated[str | None, BeforeValidator(_names_text), Added(before=None)] = Field(
        None, description="Names of the table's actions in their order, as in cooperate+defect"
    )
    noise: Annotated[float, Added(before=0.0)] = Field(
        0.0, ge=0, le=1, description="Probability that an agent's action is replaced by another at random"
    )
    end_chance: Annotated[float, Added(before=0.0)] = Field(
        0.0, ge=0, le=1, description="Probability that the episode ends after each round"
    )

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.table is None:
            if self.column_table or self.actions:
                raise ValueError("column_table and actions have no effect without table")
            if len(self._given_payoffs()) == len(Payoffs._fields) and not is_default(self, "game"):
                raise ValueError("game has no effect when all four payoffs are given")
            return self
        if unused := [name for name in ("game", *Payoffs._fields) if not is_default(self, name)]:
            raise ValueError(f"{unused[0]} has no effect when table is given")
        rows, columns = parse_table(self.table).shape
        if self.column_table is None and rows != columns:
            raise ValueError("a table that is not square needs agent_1's payoffs in column_table")
        if self.column_table and parse_table(self.column_table).shape != (rows, columns):
            raise ValueError(f"column_table must have table's {rows} rows and {columns} columns")
        if len(self.action_names) != max(rows, columns):
            raise ValueError(f"actions must name each of the table's {max(rows, columns)} actions")
        return self

    @property
    def payoffs(self) -> Payoffs:
        """The payoffs R, S, T and P: those that were set, and the named game's for the rest."""
        return GAMES[self.game]._replace(**self._given_payoffs())

    @property
    def matrix(self) -> list[list[float]]:
        """The payoffs of agent_0, indexed [its action][the other's action]."""
        if self.table:
            return list(parse_table(self.table).tolist())
        payoffs = self.payoffs
        return [[payoffs.punishment, payoffs.temptation], [payoffs.sucker, payoffs.reward]]

    @property
    def bimatrix(self) -> Array:
        """Both seats' payoffs, indexed [agent_0's action, agent_1's action, seat]."""
        first = np.array(self.matrix, float)
        return np.stack([first, parse_table(self.column_table) if self.column_table else first.T], axis=-1)

    @property
    def symmetric(self) -> bool:
        return self.column_table is None or np.array_equal(self.matrix, parse_table(self.column_table).T)

    @property
    def action_names(self) -> tuple[str, ...]:
        """The name of each action. Those of a table without `actions` are their numbers."""
        if self.actions:
            return tuple(self.actions.split("+"))
        return tuple(map(str, range(max(np.shape(self.matrix))))) if self.table else (DEFECT, COOPERATE)

    def warnings(self) -> list[str]:
        notes = []
        if COOPERATE not in self.action_names:
            notes.append(
                "No action is named cooperate in the setting actions, so cooperation counts nothing."
            )
        if self.end_chance and (cut_short := (1 - self.end_chance) ** self.max_cycles) > 0.01:
            notes.append(
                f"max_cycles={self.max_cycles} cuts {cut_short:.0%} of the episodes short of their end."
            )
        return notes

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
