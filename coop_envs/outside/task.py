"""`from_pettingzoo`: declares the task of an outside environment."""

import dataclasses
import functools
import math
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from coop_envs.core.errors import InputError, unknown
from coop_envs.core.settings import MAX_STEPS, check_count
from coop_envs.outside.batch import OutsideGame
from coop_envs.outside.episode import interface_of, own_limit, seen_info_keys
from coop_envs.outside.instances import Factory
from coop_envs.outside.settings import is_installed, keywords_of, settings_class, takes_any_keyword
from coop_envs.tasks.task import Task

RECIPE = {
    "network": "mlp",
    "iterations": 60,
    "num_epochs": 6,
    "minibatch_size": 250,
    "lr": 0.001,
    "gamma": 0.95,
}
"""An outside environment's steps cost more than learning from them, so its batches are small and used often."""
BATCH_STEPS = 1500
FEWEST_EPISODES = 4


def from_pettingzoo(
    make: Callable[..., Any],
    *,
    name: str,
    wrappers: Sequence[Callable[[Any], Any]] = (),
    events: Sequence[str] = (),
    symmetric: bool = False,
    max_cycles: int | None = None,
    **task_fields: Any,
) -> Task:
    """Makes a task of a PettingZoo parallel environment. It plays briefly, and refuses one that does not fit.

    Args:
        make: A function or class that makes the environment, such as a module's `parallel_env`. Its keyword
            arguments that hold a number, a text or a switch become the task's settings.
        name: The task's name, in lower case with hyphens.
        wrappers: Functions that are applied to each new environment in order, such as SuperSuit's.
        events: The keys of the agents' infos that hold a number or a flag to count in each step.
        symmetric: Whether all agents have the same role, so that a trained one may be scored in any seat.
        max_cycles: The default number of steps after which an episode is truncated. By default, the environment's.
        task_fields: Other arguments of `Task`, such as `players`, `metrics` or `recipes`.

    Returns:
        The task. Seat k is the k-th of the environment's `possible_agents`.

    Example:
        >>> from mpe2 import simple_spread_v4
        >>> from_pettingzoo(simple_spread_v4.parallel_env, name="spread").settings().N
        3
    """
    if not callable(make):
        raise InputError(
            "from_pettingzoo takes a function that makes the environment, such as parallel_env, "
            f"not a {type(make).__name__}"
        )
    if isinstance(events, str) or not isinstance(wrappers, Sequence):
        raise InputError("events and wrappers must be lists")
    fields = {field.name for field in dataclasses.fields(Task)} - {
        "settings",
        "rules",
        "population",
        "source",
    }
    if strange := task_fields.keys() - fields:
        raise InputError(
            f"from_pettingzoo has no argument {min(strange)}. To change a default of the environment, "
            f"give it functools.partial(make, {min(strange)}=...)"
        )
    caller = traceback.extract_stack(limit=2)[0]
    factory = Factory(make, tuple(wrappers), f"{caller.filename}, line {caller.lineno}")
    env = factory.new({})
    factory.give_back(None, env)
    metadata = getattr(env, "metadata", {})
    keywords = keywords_of(make, env)
    factory = dataclasses.replace(
        factory,
        label=metadata.get("name") or type(getattr(env, "unwrapped", env)).__name__,
        takes_render_mode="render_mode" in keywords or takes_any_keyword(make),
    )
    if max_cycles is None and "max_cycles" in keywords:
        max_cycles = keywords["max_cycles"].default
    found_limit = own_limit(interface_of(factory, ())) if max_cycles is None else None
    if max_cycles is None and (max_cycles := found_limit) is None:
        raise InputError(
            f"{factory.label} truncated no episode of random play, so its longest episode is unknown. "
            "Give from_pettingzoo max_cycles=..."
        )
    max_cycles = check_count("max_cycles", max_cycles, 1, MAX_STEPS)
    settings = settings_class(keywords, max_cycles, symmetric)
    attributes = {
        "factory": factory,
        "found_limit": found_limit,
        "event_names": tuple(events),
        "frames_per_second": metadata.get("render_fps") or OutsideGame.frames_per_second,
        "users_code": _users_code([make, *wrappers]),
    }
    rules: Any = type(name.title().replace("-", ""), (OutsideGame,), attributes)
    interface = rules.interface(settings())
    if events and (unseen := {*events} - (keys := seen_info_keys(interface, max_cycles))):
        refusal = unknown("key of the agents' infos", min(unseen), sorted(keys) or ["none"])
        raise InputError(
            f"{refusal}\nIf it is too rare for random play to show, put it in the first infos as 0"
        )
    rules(settings(), 1, 0)  # which checks the first observations against their space
    recipes = dict(task_fields.pop("recipes", None) or {"fast": {}})
    first = next(iter(recipes))
    cycles = recipes[first].get("max_cycles", max_cycles)
    batch_size = cycles * max(math.ceil(BATCH_STEPS / cycles), FEWEST_EPISODES)
    recipes[first] = {**RECIPE, "train_batch_size": batch_size, **recipes[first]}
    task_fields.setdefault(
        "summary", f"{factory.label}, with the seats {', '.join(map(str, interface.agents))}"
    )
    return Task(name=name, settings=settings, rules=rules, recipes=recipes, **task_fields)


def _users_code(functions: Sequence[Any]) -> list[Any]:
    """Returns what a run's digest must cover of these functions: the user's own, and the arguments of partials."""
    partials = [each for each in functions if isinstance(each, functools.partial)]
    return [
        *(each for each in functions if not is_installed(each)),
        *((each.args, each.keywords) for each in partials),
    ]
