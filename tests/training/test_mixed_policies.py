"""A population as one policy of a user's own RLlib config."""

import numpy as np
import pettingzoo
import pytest
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

import coop_training
from coop_envs.group_pd.rules import LEVEL

GAME = {"agents": 4, "group_size": 4, "games": 10}


class Group(coop_training.RLlibEnv):
    def __init__(self, config=None):
        super().__init__(pettingzoo.make("parallel", "coop/GroupPD-v0", **GAME, max_cycles=5))


@pytest.mark.parametrize("actions", [{}, {"normalize_actions": False, "clip_actions": True}])
@pytest.mark.parametrize(("strategy", "level"), [("NA", 0), (lambda a, b, c, d, chance: 0.25, 0.25)])
def test_birk_s_players_give_their_levels_however_rllib_scales_actions(actions, strategy, level):
    model_config = {"task": "group-pd", "settings": {**GAME, "strategies": [strategy]}}
    config = (
        PPOConfig()
        .environment(Group, **actions)
        .env_runners(env_to_module_connector=lambda *_, **__: coop_training.OnlineLearning())
        .multi_agent(policies={"population"}, policy_mapping_fn=lambda *_, **__: "population")
        .rl_module(rl_module_spec=RLModuleSpec(coop_training.PopulationModule, model_config=model_config))
    )
    (episode,) = MultiAgentEnvRunner(config).sample(num_episodes=1)
    levels = [np.asarray(seen)[1:, LEVEL] for seen in episode.get_observations().values()]
    np.testing.assert_array_equal(levels, np.full((4, 5), level))
