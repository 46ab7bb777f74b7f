"""The rewards and advantages of the stock runner's episodes, which RLlib's connectors turn into batches."""

from typing import Any

import numpy as np
from ray.rllib.core.columns import Columns
from ray.rllib.utils.numpy import convert_to_numpy
from ray.rllib.utils.torch_utils import convert_to_torch_tensor

from coop_envs.game.spaces import as_dict
from coop_training.base.sampling import observations_of
from coop_training.ppo.learning.inputs import Update
from coop_training.ppo.learning.sequences import Batch, set_column
from coop_training.ppo.learning.update import critic_values, curiosity_bonus


def set_rewards(update: Update, episodes: list[Any]) -> None:
    """Scales the rewards in one module's episodes and adds the curiosity bonus, before the connectors read them."""
    rewards = np.concatenate([episode.get_rewards() for episode in episodes]) * update.reward_scale
    if update.coefficients.curiosity:
        space = update.module.observation_space
        observations = [observations_of(episode, space) for episode in episodes]
        before = np.concatenate([seen[:-1] for seen in observations])
        actions = np.concatenate([episode.get_actions() for episode in episodes])
        after = np.concatenate([seen[1:] for seen in observations])
        steps = convert_to_torch_tensor([as_dict(before), actions, as_dict(after)], update.device)
        rewards += curiosity_bonus(update, *steps)
    ends = np.cumsum([len(episode) for episode in episodes])
    for episode, new_rewards in zip(episodes, np.split(rewards, ends[:-1]), strict=True):
        episode.set_rewards(new_data=new_rewards if episode.is_numpy else new_rewards.tolist())


def with_advantage_scaling(update: Update, columns: Batch) -> Batch:
    """Returns the batch with its advantages scaled as the settings ask. RLlib's connector always standardises them."""
    batch = dict(columns)
    if update.config.advantage_scaling == "centre":
        advantages = convert_to_numpy(batch[Columns.VALUE_TARGETS]) - critic_values(update, batch)
        played = convert_to_numpy(batch[Columns.LOSS_MASK])
        set_column(batch, Columns.ADVANTAGES, advantages - advantages[played].mean())
    return batch
