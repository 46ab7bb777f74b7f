"""A whole population as one RLModule, and the connector through which it learns on the stock runner."""

import traceback
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils.spaces.space_utils import normalize_action

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.population.population import Population
from coop_envs.running.recipes import resolve
from coop_envs.tasks.registry import find_task
from coop_training.base.sampling import seats_of

PLAYER = "player"


class PopulationModule(TorchRLModule):
    """An RLModule that holds the tables of all the players of a population. It needs the connector `OnlineLearning`.

    Its `model_config` has the `task`, and optionally a `seed` and a dictionary of the task's `settings`.
    Exploring is part of the players' rule, so they do it in inference too.
    """

    def setup(self) -> None:
        task = find_task(self.model_config["task"])
        if task.population is None:
            raise InputError(f"{task.name} has no players that learn online")
        game, players, _ = resolve(task, self.model_config.get("settings", {}))
        self.population: Population = task.population(game, players, self.model_config.get("seed", 0))
        self.normalizes_actions = False
        """Whether the runner maps [-1, 1] to the action space, so that levels must be given on that scale."""
        # Beside gradient learners in one config, RLlib gives every module an optimiser, which needs a parameter.
        self.unused = torch.nn.Parameter(torch.zeros(1))

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        if PLAYER not in batch:
            raise ValueError(
                "a PopulationModule needs the env-to-module connector coop_training.OnlineLearning"
            )
        actions = self.population.act()[batch[PLAYER].cpu().numpy()].reshape(-1, *self.action_space.shape)
        if self.normalizes_actions and isinstance(self.action_space, Box):
            actions = normalize_action(actions.astype(float), self.action_space)
        return {Columns.ACTIONS: torch.from_numpy(actions)}

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Array]:
        return self.population.get_state()

    def set_state(self, state: dict[str, Array]) -> None:
        self.population.set_state(state)


class OnlineLearning(ConnectorV2):
    """An env-to-module connector that shows each round's outcome to the populations, and tells them each row's player.

    It is needed because the stock runner scrambles a shared module's rows, and calls no module after the last round.
    """

    def __call__(self, *, rl_module: Any, batch: dict[str, Any], episodes: list[Any], **kwargs: Any) -> Any:
        if len(episodes) != 1:
            raise ValueError("a population plays in one environment at a time: set num_envs_per_env_runner=1")
        episode = episodes[0]
        modules = [module for module in rl_module.values() if isinstance(module, PopulationModule)]
        if not episode.is_reset:
            return batch
        seats = seats_of(episode)
        observations = np.array([seat.get_observations(-1) for seat in seats])
        for module in modules:
            if episode.env_t == 0:
                module.normalizes_actions = _runner_normalizes_actions()
                module.population.begin(observations)
            else:
                module.population.learn(observations, np.array([seat.get_rewards(-1) for seat in seats]))
        # All of them, as RLlib takes the rows' owners from the first column.
        for index, seat in enumerate(seats):
            self.add_batch_item(batch, PLAYER, np.int64(index), seat)
        return batch


def _runner_normalizes_actions() -> bool:
    """Reads `normalize_actions` from the calling runner, since RLlib tells it to neither connectors nor modules."""
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    runner = next((caller for caller in callers if isinstance(caller, EnvRunner)), None)
    return runner is not None and runner.config.normalize_actions
