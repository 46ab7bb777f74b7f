"""From sampled episodes to what PPO learns from: rewards with the curiosity bonus, and then advantages."""

from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.utils.numpy import convert_to_numpy
from ray.rllib.utils.torch_utils import convert_to_torch_tensor
from torch import Tensor

from coop_envs.core.arrays import Array
from coop_training.ppo.learning import sequences
from coop_training.ppo.learning.sequences import PLACES, Batch
from coop_training.ppo.learning.update import Update, UpdateInputs
from coop_training.ppo.networks.curiosity import FORWARD_WEIGHT, INVERSE_WEIGHT


def from_columns(update: Update, columns: Batch) -> Batch:
    """From the batched runner's episodes to sequences with advantages."""
    columns = dict(columns)
    rewards = columns.pop(Columns.REWARDS) * update.reward_scale
    terminal = columns.pop(Columns.TERMINATEDS)
    sampled_values = columns.pop(Columns.VF_PREDS, None)
    played = columns[Columns.LOSS_MASK]
    episodes = convert_to_torch_tensor(columns, update.device)
    if update.coefficients.curiosity:
        seen = episodes[Columns.OBS]
        steps = (seen[:, :-1], episodes[Columns.ACTIONS], seen[:, 1:])
        rewards[played] += _bonus(update, *(column[episodes[Columns.LOSS_MASK]] for column in steps))
    batch = sequences.cut(episodes, update.module)
    if sampled_values is None:
        values = _values(update, batch).reshape(len(rewards), -1)
    else:
        padding = batch[Columns.LOSS_MASK].numel() // len(rewards) - sampled_values.shape[1]
        values = np.pad(sampled_values, ((0, 0), (0, padding)))
    config = update.config
    estimates = sequences.advantages(rewards, values, played, terminal, config.gamma, config.lambda_)
    _put(update, batch, Columns.VALUE_TARGETS, estimates + values)
    _put(update, batch, Columns.ADVANTAGES, sequences.scaled(estimates, played, config.advantage_scaling))
    return batch


def set_rewards(update: Update, episodes: list[Any]) -> None:
    """Scales the rewards of the stock runner's episodes and adds the bonus, before RLlib's connectors read them."""
    rewards = np.concatenate([episode.get_rewards() for episode in episodes]) * update.reward_scale
    if update.coefficients.curiosity:
        seen = [np.asarray(episode.get_observations()) for episode in episodes]
        steps = (
            [own[:-1] for own in seen],
            [own.get_actions() for own in episodes],
            [own[1:] for own in seen],
        )
        rewards += _bonus(
            update, *(torch.tensor(np.concatenate(column), device=update.device) for column in steps)
        )
    ends = np.cumsum([len(episode) for episode in episodes])
    for episode, own in zip(episodes, np.split(rewards, ends[:-1]), strict=True):
        episode.set_rewards(new_data=own if episode.is_numpy else own.tolist())


def rescaled(update: Update, batch: Batch) -> Batch:
    """RLlib's connector always standardises the advantages."""
    if update.config.advantage_scaling == "centre":
        estimates = convert_to_numpy(batch[Columns.VALUE_TARGETS]) - _values(update, batch)
        played = convert_to_numpy(batch[Columns.LOSS_MASK])
        _put(update, batch, Columns.ADVANTAGES, estimates - estimates[played].mean())
    return batch


def apply_advantage_hook(
    inputs: UpdateInputs, config: Any, updates: dict[str, Update], batches: dict[str, Batch]
) -> None:
    """The hook sees all seats together. Players that have no values, and steps after an end, have 0 there."""
    assert inputs.advantage_hook
    everyone = np.zeros(inputs.shape)
    if past := inputs.past:
        played = past[Columns.LOSS_MASK]
        rewards = past[Columns.REWARDS] * inputs.reward_scale
        columns = (rewards, past[Columns.VF_PREDS], played, past[Columns.TERMINATEDS])
        estimates = sequences.advantages(*columns, config.gamma, config.lambda_)
        estimates = sequences.scaled(estimates, played, config.advantage_scaling)
        everyone.flat[past[PLACES][played]] = estimates[:, : played.shape[1]][played]
    arrays = [
        convert_to_numpy([b[name] for name in (PLACES, Columns.LOSS_MASK, Columns.ADVANTAGES)])
        for b in batches.values()
    ]
    for places, played, advantages in arrays:
        everyone.flat[places[played]] = advantages[played]
    changed = inputs.advantage_hook(everyone).ravel()
    for name, (places, played, _) in zip(batches, arrays, strict=True):
        _put(updates[name], batches[name], Columns.ADVANTAGES, changed[np.where(played, places, 0)])


def _bonus(update: Update, observations: Tensor, actions: Tensor, following: Tensor) -> Array:
    """Each step's curiosity bonus. The module trains on a step only after it has scored it."""
    optimizer = update.curiosity_optimizer
    for group in optimizer.param_groups:
        group["lr"] = update.config.curiosity_lr
    surprises, inverse_losses = [], []
    parts = (
        torch.split(column, update.config.curiosity_batch_size)
        for column in (observations, actions, following)
    )
    for part in zip(*parts, strict=True):
        with update.precision():
            surprise, inverse_loss = update.curiosity(*part)
        optimizer.zero_grad()
        (FORWARD_WEIGHT * surprise.mean() + INVERSE_WEIGHT * inverse_loss).backward()
        optimizer.step()
        surprises.append(surprise.detach())
        inverse_losses.append(inverse_loss.item())
    errors = torch.cat(surprises).cpu().numpy()
    update.stats.update(
        curiosity_bonus=update.coefficients.curiosity * errors.mean(),
        forward_loss=errors.mean(),
        inverse_loss=np.mean(inverse_losses),
    )
    return np.asarray(update.coefficients.curiosity * errors)


def _values(update: Update, batch: Batch) -> Array:
    with torch.no_grad(), update.precision():
        return np.asarray(update.module.compute_values(batch).float().cpu().numpy())


def _put(update: Update, batch: Batch, name: str, column: Array) -> None:
    tensor = torch.from_numpy(column.astype(np.float32, copy=False))
    batch[name] = tensor.to(update.device).view(batch[Columns.LOSS_MASK].shape)
