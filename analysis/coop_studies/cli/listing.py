"""The tables of `coop list`, which the manual shows too."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args, get_origin

from rich import box
from rich.console import Console
from rich.table import Column, Table

from coop_envs import user_code
from coop_envs.agents.catalogue import agent_files, pretrained_names
from coop_envs.core.files import read_tensors
from coop_envs.core.settings import as_typed
from coop_envs.learning.method import Method
from coop_envs.learning.method_checks import method_class
from coop_envs.learning.method_settings import settings_class
from coop_envs.running.recipes import resolve
from coop_envs.tasks.registry import TASKS, find_task
from coop_envs.tasks.scenario import scenarios
from coop_envs.tasks.task import Task


def show(name: str | None) -> None:
    """Prints the settings, scenarios and agents of the task with this name, or of all tasks, or a method's settings."""
    console = Console(markup=False, highlight=False)
    named = user_code.load(name) if name and user_code.parse(name).name else None
    if isinstance(named, type) and issubclass(named, Method):
        console.print(named.__name__, style="bold")
        console.print((named.__doc__ or "").strip().partition("\n")[0])
        console.print(_table(*method_table(named)))
        return
    for task in [find_task(name)] if name else TASKS.values():
        console.print(f"{task.name}  ({task.env_id})", style="bold")
        console.print(task.summary)
        for online in dict.fromkeys(task.learns_online(recipe) for recipe in task.recipe_names):
            console.print(_table(*settings_table(task, online)))
        console.print(_table(*scenario_table(task)))
        console.print(f"Scripted players: {', '.join([*task.players, 'random'])}\n")
        if pretrained_names(task):
            console.print(_table(*pretrained_table(task)))


def scenario_table(task: Task) -> tuple[list[str], list[list[str]]]:
    rows = [
        [scenario.label, scenario.description, "yes" if scenario.held_out else "no"]
        for scenario in scenarios(task)
    ]
    return ["Scenario", "Background", "Held out"], rows


def pretrained_table(task: Task) -> tuple[list[str], list[list[str]]]:
    rows = []
    for name in pretrained_names(task):
        files = agent_files(name, task)
        notes = read_tensors(files[0])[1]
        rows.append([name, str(len(files)), notes.get("stage", ""), notes.get("command", "")])
    return ["Pretrained", "Agents", "Stage", "Made by"], rows


def settings_table(task: Task, online: bool) -> tuple[list[str], list[list[str]]]:
    """Returns the header and a row for each setting, with a column for each recipe of PPO, or of a population."""
    names = [name for name in task.recipe_names if task.learns_online(name) == online]
    recipes = {name: resolve(task, {}, name) for name in names}
    values = [settings.flat() for settings in recipes.values()]
    rows = [
        [name, *(as_typed(flat[name]) for flat in values), _meaning(field)]
        for group in next(iter(recipes.values()))
        for name, field in type(group).model_fields.items()
    ]
    return ["Setting", *(recipes if len(task.recipe_names) > 1 else ["Default"]), "Meaning"], rows


def method_table(kind: type[Method]) -> tuple[list[str], list[list[str]]]:
    """Returns the header and a row for each setting of a user's method, which is checked first."""
    method_class(kind)
    rows = []
    for name, field in settings_class(kind).model_fields.items():
        default = "required" if field.is_required() else field.get_default(call_default_factory=True)
        rows.append(
            [name, as_typed(list(default) if isinstance(default, tuple) else default), _meaning(field)]
        )
    return ["Setting", "Default", "Meaning"], rows


def _meaning(field: Any) -> str:
    """Returns the help of a setting's pydantic field, followed by its choices if it has any."""
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    listed = f" ({', '.join(map(str, choices))})" if choices else ""
    return f"{field.description or ''}{listed}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    columns = [Column(header[0], no_wrap=True), *(Column(name, overflow="fold") for name in header[1:])]
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    return table
