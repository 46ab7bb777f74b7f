"""Harvest."""

from coop_envs.harvest.batch import HarvestBatch
from coop_envs.harvest.recipes import RECIPES
from coop_envs.harvest.settings import Game
from coop_envs.tasks.task import Task

TASK = Task(
    name="harvest",
    summary="Harvest",
    settings=Game,
    rules=HarvestBatch,
    recipes=RECIPES,
)
