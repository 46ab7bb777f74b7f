"""Methods that promote cooperation: as functions of whole episodes, and as the `Method`s that PPO calls."""

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.learning.method import Batch, Method, running_sums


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
    return np.asarray(rewards - _inequity(running_sums(rewards, smoothing), envy, guilt))


def _inequity(smoothed: Array, envy: float, guilt: float) -> Array:
    """Returns each seat's cost of being behind and ahead of the others in these smoothed rewards."""
    seats = smoothed.shape[-1]
    cost = np.zeros(smoothed.shape)
    for other in range(seats):
        lead = smoothed[..., other, None] - smoothed
        cost += np.where(lead > 0, envy * lead, -guilt * lead)
    return np.asarray(cost / (seats - 1))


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
    gains = running_sums(np.subtract(rewards, origin), smoothing)
    return np.asarray(rewards - weight * _distance_from(angle, gains))


def _distance_from(angle: float, gains: Array) -> Array:
    """Returns the radians between this angle in degrees and that of (own gains, the mean of the others')."""
    others_gains = _mean_of_others(gains)
    turn = np.arctan2(others_gains, gains) - np.radians(angle)
    distance = np.abs((turn + np.pi) % (2 * np.pi) - np.pi)
    nothing_to_share = (gains == 0) & (others_gains == 0)
    return np.where(nothing_to_share, 0, distance)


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
    return _aligned(advantages, running_sums(advantages, discount), weight)


def _aligned(advantages: Array, sums: Array, weight: float) -> Array:
    """Adds the alignment term, given the discounted sums of each seat's advantages up to and with each step."""
    return np.asarray(advantages + weight * (sums - advantages) * _mean_of_others(advantages))


def _mean_of_others(values: Array) -> Array:
    return np.asarray((values.sum(axis=-1, keepdims=True) - values) / (values.shape[-1] - 1))


def towards_floor(value: float, floor: float, decayed: float) -> float:
    """Interpolates from `value`, where `decayed` is 0, to the fraction `floor` of it, where `decayed` is 1."""
    return value * (1 - decayed * (1 - floor))


class TeamReward(Method):
    """Every agent learns from the mean reward of all seats."""

    def rewards(self, batch: Batch) -> Array:
        return np.broadcast_to(batch.rewards.mean(axis=-1, keepdims=True), batch.rewards.shape)


class RewardSharing(Method):
    """`share_rewards` as a method."""

    reward_sharing: float

    def rewards(self, batch: Batch) -> Array:
        return share_rewards(batch.rewards, self.reward_sharing)


class InequityAversion(Method):
    """`inequity_aversion` as a method."""

    envy: float
    guilt: float
    reward_smoothing: float

    def rewards(self, batch: Batch) -> Array:
        smoothed = self.running_sums(batch, batch.rewards, self.reward_smoothing)
        return batch.rewards - _inequity(smoothed, self.envy, self.guilt)


class SocialValueOrientation(Method):
    """`social_value_orientation` as a method.

    The lowest reward of random play keeps the default origin steady once the agents have learned to avoid that reward.
    """

    svo_weight: float
    svo_angle: float
    svo_origin: float | None
    reward_smoothing: float

    def rewards(self, batch: Batch) -> Array:
        origin = self.svo_origin
        if origin is None:
            origin = min(0, self.lowest_reward, batch.rewards.min())
        gains = self.running_sums(batch, batch.rewards - origin, self.reward_smoothing)
        return batch.rewards - self.svo_weight * _distance_from(self.svo_angle, gains)


class AdvantageAlignment(Method):
    """`align_advantages` as a method, with a weight that decays to its floor."""

    alignment_weight: float
    alignment_discount: float
    alignment_floor: float

    def advantages(self, batch: Batch, advantages: Array) -> Array:
        weight = towards_floor(self.alignment_weight, self.alignment_floor, batch.decayed)
        return _aligned(advantages, self.running_sums(batch, advantages, self.alignment_discount), weight)


BUILT_IN: dict[tuple[str, ...], type[Method]] = {
    ("team_reward",): TeamReward,
    ("reward_sharing",): RewardSharing,
    ("envy", "guilt"): InequityAversion,
    ("svo_weight",): SocialValueOrientation,
    ("alignment_weight",): AdvantageAlignment,
}
"""Our methods, by the settings that turn each on."""
