"""The social rewards of our PPO, as a wrapper for any PettingZoo parallel environment."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

from coop_envs.core.errors import InputError, unknown
from coop_envs.core.settings import is_default
from coop_envs.learning.batch import Batch
from coop_envs.learning.effects import SWITCHES
from coop_envs.learning.run_methods import RunMethods
from coop_envs.learning.settings import PPOTraining
from coop_envs.wrappers.parallel import ByAgent

GAME_REWARD = "game_reward"
WEIGHTS = ("reward_sharing", "envy", "guilt", "svo_weight")
SOCIAL_SETTINGS = ("team_reward", *WEIGHTS, "svo_angle", "svo_origin", "reward_smoothing")


class SocialRewards(BaseParallelWrapper):
    """Gives a parallel environment's agents the social rewards that our PPO learns from with the same settings.

    Each agent's info holds the environment's own reward, as `game_reward`. An agent is compared with all the other
    `possible_agents`, and one that is not playing counts with a reward of 0.

    Args:
        env: Any PettingZoo parallel environment with two or more agents.
        settings: Any of `team_reward`, `reward_sharing`, `envy`, `guilt`, `svo_weight`, `svo_angle`, `svo_origin`
            and `reward_smoothing`. `svo_weight` needs `svo_origin`.

    Example:
        >>> import pettingzoo
        >>> env = SocialRewards(pettingzoo.make("parallel", "coop/MatrixGame-v0"), team_reward=True)
        >>> _ = env.reset(seed=0)
        >>> _, rewards, _, _, infos = env.step({"agent_0": 0, "agent_1": 1})
        >>> rewards["agent_0"], infos["agent_0"]["game_reward"]
        (-1.5, 0.0)
    """

    def __init__(self, env: ParallelEnv, **settings: Any) -> None:
        if not isinstance(env, ParallelEnv):
            raise InputError(
                f"SocialRewards takes a PettingZoo parallel environment, not {type(env).__name__}. "
                "pettingzoo.utils.aec_to_parallel converts an AEC one"
            )
        if len(env.possible_agents) < 2:
            raise InputError("social rewards have no effect in an environment of one agent")
        super().__init__(env)
        self._methods = RunMethods(_checked(settings))
        self._steps = 0

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        observations, infos = self.env.reset(seed=seed, options=options)
        self._steps = 0
        # TorchRL takes the keys of all later infos from the first.
        return observations, _with_game_rewards(infos, dict.fromkeys(observations, 0.0))

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        agents = self.env.possible_agents
        # To the methods, this step is a fragment of one episode, so their running sums go on.
        fragment = Batch.of(np.array([[[rewards.get(agent, 0.0) for agent in agents]]], float))
        by_seat = self._methods.rewards(replace(fragment, first_steps=np.array([self._steps])))[0, 0]
        self._steps += 1
        social = {
            agent: float(reward) for agent, reward in zip(agents, by_seat, strict=True) if agent in rewards
        }
        return observations, social, terminated, truncated, _with_game_rewards(infos, rewards)


def _with_game_rewards(infos: ByAgent, rewards: ByAgent) -> ByAgent:
    """Returns a copy of the infos in which each agent's also holds its reward."""
    return infos | {
        agent: {**infos.get(agent, {}), GAME_REWARD: float(reward)} for agent, reward in rewards.items()
    }


def _checked(settings: Mapping[str, Any]) -> PPOTraining:
    """Returns PPO's settings with these social ones, and refuses any that is unknown or would have no effect."""
    if unknown_names := settings.keys() - {*SOCIAL_SETTINGS}:
        raise unknown("social reward setting", min(unknown_names), SOCIAL_SETTINGS)
    training = PPOTraining(**settings)
    for name in settings:
        switches = SWITCHES.get(name, (name,))
        if not is_default(training, name) and not any(getattr(training, switch) for switch in switches):
            raise InputError(f"{name} has no effect without {' or '.join(switches)}")
        if training.team_reward and name in WEIGHTS and getattr(training, name):
            raise InputError(f"{name} would be added to the team reward: leave team_reward out")
    if training.svo_weight and training.svo_origin is None:
        raise InputError(
            "svo_weight needs svo_origin, since a wrapper cannot know the environment's lowest reward. "
            "Give that reward, or 0 if none is negative"
        )
    return training
