"""The group dilemma."""

from coop_envs.group_pd.batch import GroupBatch
from coop_envs.group_pd.scenarios import PLAYERS, SCENARIOS
from coop_envs.group_pd.settings import PPO_RECIPES, Game
from coop_envs.group_pd.simulation import Society
from coop_envs.tasks.task import COOPERATION_PER_STEP, Task

TASK = Task(
    name=Society.task,
    summary="A society learns strategies by roulette wheel (Birk)",
    env_id="coop/GroupPD-v0",
    settings=Game,
    rules=GroupBatch,
    players=PLAYERS,
    scenarios=SCENARIOS,
    metrics=(COOPERATION_PER_STEP,),
    recipes=PPO_RECIPES,
    population=Society,
)
