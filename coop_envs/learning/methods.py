"""Methods that promote cooperation, as functions of arrays indexed [episode, step, seat].

PPO calls ours through the same two hooks as a user's `reward_fn` and `advantage_fn`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from coop_envs import user_code
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game import checks
from coop_envs.learning.settings import PPOTraining

Hook = Callable[[Array], Array]


def share_rewards(rewards: Array, weight: float) -> Array:
    """Mixes each agent's reward with the mean reward of the other seats.

    Args:
        rewards: The rewards, indexed [episode, step, seat].
        weight: The share of the others' mean, from 0 (selfish) to 1.

    Returns:
        The rewards to learn from, in the same shape.

    Example:
        >>> share_rewards(np.array([[[4.0, 0.0]]]), weight=0.25)
        array([[[3., 1.]]])
    """
    return (1 - weight) * rewards + weight * _mean_of_others(rewards)


def inequity_aversion(rewards: Array, envy: float, guilt: float, smoothing: float = 0) -> Array:
    """Subtracts from each reward the costs of being behind and ahead of the others (Hughes et al. 2018).

    Args:
        rewards: The rewards, indexed [episode, step, seat].
        envy: The cost of each unit by which the others are ahead, averaged over them.
        guilt: The cost of each unit by which the others are behind, averaged over them.
        smoothing: The decay of the running sums `e = smoothing * e + reward`, which are what is compared.

    Returns:
        The rewards to learn from, in the same shape.
    """
    smoothed = _smoothed(rewards, smoothing)
    seats = rewards.shape[-1]
    cost = np.zeros(rewards.shape)
    for other in range(seats):
        lead = smoothed[..., other, None] - smoothed
        cost += np.where(lead > 0, envy * lead, -guilt * lead)
    return np.asarray(rewards - cost / (seats - 1))


def social_value_orientation(
    rewards: Array, angle: float, weight: float, smoothing: float = 0, origin: float | None = None
) -> Array:
    """Subtracts a cost for outcomes that are shared otherwise than the agent prefers (McKee et al. 2020).

    The angle of (own reward, the others' mean reward) tells how they are shared only if neither is negative:
    equal negative rewards lie at -135 degrees. So both are measured from an origin below which none lies.

    Args:
        rewards: Indexed [episode, step, seat].
        angle: The preferred angle in degrees: 0 is selfish, 45 prosocial and 90 altruistic.
        weight: The cost of each radian between the preferred and the real angle, the shorter way round.
        smoothing: The decay of the running sums `e = smoothing * e + reward`, whose angle is taken.
        origin: The reward that counts as nothing. By default it is the lowest reward, or 0 if none is negative.

    Returns:
        The rewards to learn from, in the same shape.
    """
    if origin is None:
        origin = float(np.min(rewards, initial=0))
    gains = _smoothed(np.subtract(rewards, origin), smoothing)
    others_gains = _mean_of_others(gains)
    turn = np.arctan2(others_gains, gains) - np.radians(angle)
    distance = np.abs((turn + np.pi) % (2 * np.pi) - np.pi)
    nothing_to_share = (gains == 0) & (others_gains == 0)
    return np.asarray(rewards - weight * np.where(nothing_to_share, 0, distance))


def align_advantages(advantages: Array, weight: float, discount: float = 0.9) -> Array:
    """Applies Advantage Alignment (Duque et al. 2025): `A[t] + weight * C[t] * A_other[t]`.

    With more than two seats, `A_other` is the mean of the others' advantages. The authors take their sum, which
    is the same as multiplying `weight` by the number of others.

    Args:
        advantages: Indexed [episode, step, seat].
        weight: The weight of the alignment term.
        discount: The factor in `C[t] = discount * (C[t - 1] + A[t - 1])`, the sum of an agent's past advantages.

    Returns:
        The advantages to follow, in the same shape.
    """
    past = np.zeros(advantages.shape)
    past[:, 1:] = discount * _smoothed(advantages[:, :-1], discount)
    return np.asarray(advantages + weight * past * _mean_of_others(advantages))


def _mean_of_others(values: Array) -> Array:
    return np.asarray((values.sum(axis=-1, keepdims=True) - values) / (values.shape[-1] - 1))


def _smoothed(values: Array, decay: float) -> Array:
    """Returns running sums along the steps of an array [episode, step, seat], which shrink by `decay` at each step."""
    smoothed = np.array(values, float)
    for step in range(1, smoothed.shape[1] if decay else 0):
        smoothed[:, step] += decay * smoothed[:, step - 1]
    return smoothed


def reward_hook(training: PPOTraining, lowest_reward: float = 0) -> Hook | None:
    """Returns the function from the game's rewards to those that are learned from, or None if they are the same.

    `lowest_reward` is that of random play. It keeps the origin of the social value orientation steady once the agents
    have learned to avoid that reward.
    """
    hooks: dict[str, Any] = {}
    if training.reward_sharing:
        hooks["reward_sharing"] = partial(share_rewards, weight=training.reward_sharing)
    if training.envy or training.guilt:
        envy, guilt, smoothing = training.envy, training.guilt, training.reward_smoothing
        hooks["envy"] = partial(inequity_aversion, envy=envy, guilt=guilt, smoothing=smoothing)
    if training.svo_weight:
        hooks["svo_weight"] = partial(_oriented, training, lowest_reward)
    return _together(hooks | {"reward_fn": training.reward_fn})


def _oriented(training: PPOTraining, lowest_reward: float, rewards: Array) -> Array:
    """Applies social value orientation as the run's settings ask. By default, the lowest reward is the origin."""
    origin = training.svo_origin
    if origin is None:
        origin = min(0, lowest_reward, rewards.min())
    smoothing = training.reward_smoothing
    return social_value_orientation(rewards, training.svo_angle, training.svo_weight, smoothing, origin)


def towards_floor(value: float, floor: float, decayed: float) -> float:
    """Interpolates from `value`, where `decayed` is 0, to the fraction `floor` of it, where `decayed` is 1."""
    return value * (1 - decayed * (1 - floor))


def advantage_hook(training: PPOTraining, decayed: float = 0) -> Hook | None:
    """Returns the function from PPO's advantages to those that it follows, or None if they are the same.

    `decayed` is the share of the decay schedule that has passed.
    """
    hooks: dict[str, Any] = {}
    if training.alignment_weight:
        weight = towards_floor(training.alignment_weight, training.alignment_floor, decayed)
        discount = training.alignment_discount
        hooks["alignment_weight"] = partial(align_advantages, weight=weight, discount=discount)
    return _together(hooks | {"advantage_fn": training.advantage_fn})


def _together(hooks: dict[str, Any]) -> Hook | None:
    """Returns one function that applies all the hooks, each a function or `FILE.py:NAME`, or None if all are None."""
    functions = {}
    for name, hook in hooks.items():
        if hook is not None:
            functions[name] = user_code.load(hook) if isinstance(hook, str) else hook
            if not callable(functions[name]):
                raise InputError(f"{name} must be a function, not {type(functions[name]).__name__}")
    return partial(_apply, functions) if functions else None


def _apply(hooks: dict[str, Hook], values: Array) -> Array:
    """Calls each hook on the same values, checks its result, and adds up the changes that the hooks make."""
    none_ended = np.zeros(len(values), bool)
    first, *more = (
        checks.numbers(f"{name} gave values", hook(values.copy()), values.shape, none_ended).astype(float)
        for name, hook in hooks.items()
    )
    return np.asarray(first + sum(changed - values for changed in more))
