"""Functions that serve every task, with their argument `task` set to nose-poke. The originals explain the rest."""

from functools import partial

from coop_envs.agents import agent_file, catalogue, policies
from coop_envs.nose_poke.settings import NAME
from coop_envs.scoring import rollout
from coop_envs.scoring.cross_play import cross_play as any_cross_play

cross_play = partial(any_cross_play, NAME)
load_agent = partial(agent_file.load_agent, task=NAME)
load_agents = partial(agent_file.load_agents, task=NAME)
make_player = partial(policies.make_player, NAME)
play = partial(rollout.play, NAME)
pretrained_names = partial(catalogue.pretrained_names, NAME)
save_agent = agent_file.save_agent
