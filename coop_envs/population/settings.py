"""The settings of a run whose players learn online."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from coop_envs.core.errors import InputError
from coop_envs.core.resources import check_memory
from coop_envs.core.settings import MAX_STEPS, TrainingSettings, is_default

RLLIB_ONLY = ("runner", "steps_per_iteration", "max_cycles")


class PopulationTraining(TrainingSettings):
    """For the tasks whose players learn online."""

    steps: int = Field(100_000, ge=1, le=MAX_STEPS, description="Length of the run")
    steps_per_iteration: int | None = Field(
        None, ge=1, le=MAX_STEPS, description="Steps in a row of metrics.csv; none fits it to the population"
    )
    runner: Literal["batched", "stock"] = Field("batched", description="The fast path, or RLlib's own runner")

    def check_with(self, game: Any, players: Any) -> None:
        check_memory(f"a series of steps={self.steps}", 8 * self.steps)
        episode, rest = divmod(game.max_cycles, game.rounds_per_step)
        if self.runner == "batched":
            if not is_default(game, "max_cycles"):
                raise InputError(
                    'only runner="stock" has episodes, and so max_cycles. Set steps for the length'
                )
        elif rest or self.steps % episode:
            raise InputError(
                f"the stock runner plays whole episodes of max_cycles={game.max_cycles} rounds, "
                f"and steps={self.steps} is no whole number of them"
            )
        elif self.steps_per_iteration is not None:
            raise InputError(
                "the stock runner plays one episode per iteration, so it has no steps_per_iteration"
            )


def without_rllib(values: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that also hold outside RLlib."""
    return {name: value for name, value in values.items() if name not in RLLIB_ONLY}
