"""The rewards that PPO learns from: those of the methods, and the factor that scales them."""

import numpy as np
from ray.rllib.core.columns import Columns

from coop_envs.core.arrays import Array
from coop_envs.game.players import Random
from coop_envs.game.seating import Table
from coop_envs.learning.batch import Batch, Steps
from coop_envs.learning.plan import Plan
from coop_envs.learning.run_methods import RunMethods
from coop_envs.scoring.rollout import play_seated
from coop_training.base.sampling import Purpose, seat_number, stream
from coop_training.ppo.learning.sequences import PLACES
from coop_training.ppo.sampling.sample import Sample

RANDOM_EPISODES = 16


def random_play(plan: Plan, seed: int) -> Batch:
    """Plays a few episodes with random players in the learners' seats, to see the size of the game's rewards."""
    rng = stream(seed, Purpose.REWARD_SCALE)
    background = plan.background()
    seating = plan.pair_seating(RANDOM_EPISODES, len(background), rng)[:RANDOM_EPISODES]
    players = [*[Random()] * len(plan.agents), *background]
    seen: list[Array] = []

    def observe(table: Table) -> None:
        seen.append(table.batch.observations)

    keep = observe if plan.training.method else None
    rollout = play_seated(plan.task, plan.game, players, seating, rng, before_step=keep)
    steps = Steps(rollout.actions, seen, rollout.events, rollout.lengths)
    return Batch.of(rollout.rewards.swapaxes(0, 1), steps)


def fitted_scale(plan: Plan, batch: Batch, methods: RunMethods) -> float:
    """Returns the factor that brings the batch's discounted returns to about 1, whatever the game's units."""
    rewards = methods.rewards(batch).swapaxes(0, 1)
    played = np.ascontiguousarray(batch.played[..., 0].T)
    counted = played | plan.training.count_unplayed_steps
    rewards = np.where(counted[..., None], rewards[..., plan.learning_seats], 0)
    returns = rewards.copy()
    for step in reversed(range(len(returns) - 1)):
        returns[step] += plan.training.gamma * returns[step + 1]
    size = max(float(np.sqrt(np.mean(returns[counted] ** 2))), float(np.abs(rewards).max()))
    return 1 / size if size else 1.0


def replace_rewards(plan: Plan, sample: Sample, learned: Array) -> None:
    """Puts the rewards to learn from, indexed [episode, step, seat], in the place of the game's in the sample."""
    if plan.training.runner == "stock":
        for episode, episode_rewards in zip(sample.data, learned, strict=True):
            for agent in episode.agent_episodes.values():
                rewards = episode_rewards[: len(agent), plan.learning_seats[seat_number(agent)]]
                agent.set_rewards(new_data=rewards if agent.is_numpy else rewards.tolist())
    else:
        for name, columns in sample.data.items():
            episodes, seats = np.nonzero(sample.seating == plan.agents.index(name))
            steps = columns[Columns.REWARDS].shape[1]
            columns[Columns.REWARDS] = np.array(learned[episodes, :steps, seats], np.float32, order="C")
    shape = (len(learned), plan.steps, plan.spaces.seats)
    for columns in sample.past:
        columns[Columns.REWARDS] = learned[np.unravel_index(columns[PLACES], shape)].astype(np.float32)
