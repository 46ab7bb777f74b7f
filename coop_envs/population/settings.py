"""The settings of a run whose players learn online."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from coop_envs.core.errors import InputError
from coop_envs.core.resources import check_memory
from coop_envs.core.settings import MAX_STEPS, TrainingSettings, is_default

RLLIB_ONLY = ("runner", "steps_per_iteration", "max_cycles")
SMALL_PPO = {"share_parameters": True, "hidden_size": 32, "iterations": 30}
"""The settings of PPO with which one small network learns to play among a population."""


class PopulationTraining(TrainingSettings):
    """The length of a population's run, and how RLlib steps through it."""

    steps: int = Field(100_000, ge=1, le=MAX_STEPS, description="Length of the run, in steps")
    steps_per_iteration: int | None = Field(
        None,
        ge=1,
        le=MAX_STEPS,
        description="Steps for each row of metrics.csv; none picks a number from the population's size",
    )
    runner: Literal["batched", "stock"] = Field(
        "batched",
        description="How the game is played: batched is the fast compiled loop, and stock is RLlib's own runner.",
    )

    def check_with(self, game: Any, players: Any) -> None:
        """Refuses a run that is too long for memory, or whose lengths do not suit its runner."""
        check_memory(f"a series of steps={self.steps}", 8 * self.steps)
        episode_steps, leftover_rounds = divmod(game.max_cycles, game.rounds_per_step)
        stock = self.runner == "stock"
        if not stock and not is_default(game, "max_cycles"):
            raise InputError('only runner="stock" has episodes, and so max_cycles. Set steps for the length')
        if stock and (leftover_rounds or self.steps % episode_steps):
            raise InputError(
                f"the stock runner plays whole episodes of max_cycles={game.max_cycles} rounds, "
                f"and steps={self.steps} is no whole number of them"
            )
        if stock and self.steps_per_iteration is not None:
            raise InputError(
                "the stock runner plays one episode per iteration, so it has no steps_per_iteration"
            )


def without_rllib(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns these settings without those that only a run under RLlib has."""
    return {name: value for name, value in values.items() if name not in RLLIB_ONLY}
