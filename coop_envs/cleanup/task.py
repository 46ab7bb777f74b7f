"""Cleanup."""

from coop_envs.cleanup.batch import CleanupBatch
from coop_envs.cleanup.recipes import RECIPES
from coop_envs.cleanup.settings import Game
from coop_envs.tasks.task import Task

TASK = Task(
    name="cleanup",
    summary="Cleanup",
    settings=Game,
    rules=CleanupBatch,
    recipes=RECIPES,
)
