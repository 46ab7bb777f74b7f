"""The list of tasks, and their registration."""

import importlib
from dataclasses import dataclass
from types import ModuleType

import gymnasium
import pettingzoo

from coop_envs.errors import unknown


@dataclass(frozen=True)
class Task:
    name: str
    env_id: str
    summary: str
    population: bool = False
    """Whether its players learn online, so that it can be simulated without RLlib."""
    vector_env: str | None = None
    """The entry point of a native Gymnasium vector environment."""

    @property
    def folder(self) -> str:
        """The name of the task's folder, which is the same in every package."""
        return self.name.replace("-", "_")

    def module(self, name: str, package: str = "coop_envs") -> ModuleType:
        return importlib.import_module(f"{package}.{self.folder}.{name}")


TASKS = {
    task.name: task
    for task in (
        Task(
            "nose-poke",
            "coop/NosePoke-v0",
            "Two agents earn water by poking in synchrony (Jiang et al.)",
            vector_env="coop_envs.nose_poke.vector:NosePokeVectorEnv",
        ),
        Task(
            "lattice-pd",
            "coop/LatticePD-v0",
            "Q-learners among Tit-for-Tat players (Sheng et al.)",
            population=True,
        ),
        Task(
            "group-pd",
            "coop/GroupPD-v0",
            "A society learns strategies by roulette wheel (Birk)",
            population=True,
        ),
    )
}


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return TASKS[name]


def register_environments() -> None:
    for task in TASKS.values():
        pettingzoo.register("parallel", task.env_id, f"coop_envs.{task.folder}.env:parallel_env")
        pettingzoo.register("aec", task.env_id, f"coop_envs.{task.folder}.env:aec_env")
        gymnasium.register(
            task.env_id,
            "coop_envs.seat:SeatEnv",
            kwargs={"task": task.name},
            vector_entry_point=task.vector_env,
        )
