"""Scenarios: named, versioned backgrounds in which to test a focal player.

A task's `scenarios` module lists its `SCENARIOS`, with the default first, and the settings class `Cast` that
describes a background. Its `background` module builds one, and has the scripted baseline.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import Field

from coop_envs.errors import unknown
from coop_envs.settings import Settings
from coop_envs.tasks import find_task

if TYPE_CHECKING:
    from coop_envs.focal import FocalEnv


class Scenario(Settings):
    name: str = Field(pattern=r"^[a-z][a-z_]*$")
    version: int = Field(0, ge=0)
    """Raised with any change that can move a score."""
    description: str
    held_out: bool
    """Whether no agent that we ship has met this background in training."""
    cast: Settings

    @property
    def label(self) -> str:
        return f"{self.name}-v{self.version}"


def scenarios(task: str) -> tuple[Scenario, ...]:
    return tuple(find_task(task).module("scenarios").SCENARIOS)


def find_scenario(task: str, name: str | None) -> Scenario:
    """By its name, with or without its version. None is the task's default."""
    for scenario in scenarios(task):
        if name in (None, scenario.name, scenario.label):
            return scenario
    raise unknown(f"{task} scenario", name, (scenario.label for scenario in scenarios(task)))


def make_scenario(
    task: str,
    name: str | None = None,
    *,
    focal: Sequence[int] = (0,),
    render_mode: str | None = None,
    **settings: Any,
) -> "FocalEnv":
    """A PettingZoo parallel environment of the focal seats alone.

    `settings` change the game or the background. The result is then your own variant of the scenario.
    """
    from coop_envs.focal import FocalEnv

    cast, modules = find_scenario(task, name).cast, find_task(task)
    own = {key: settings.pop(key) for key in list(settings) if key in type(cast).model_fields}
    env = modules.module("env").parallel_env(render_mode, **settings)
    return FocalEnv(env, focal, modules.module("background").make_background(cast.changed(own), env.game))
