"""The checks that every task must pass. `check_task` runs all of `CHECKS`, which also suit pytest's `parametrize`."""

import contextlib
import copy
import functools
import io
import pickle
import random
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args, get_origin

import gymnasium
import numpy as np
import pettingzoo
from gymnasium.spaces import Box, MultiDiscrete
from numpy.lib.recfunctions import repack_fields

from coop_envs.core.errors import InputError
from coop_envs.core.settings import GameSettings
from coop_envs.game.batched_game import BatchedGame
from coop_envs.game.players import Random, Seats
from coop_envs.running.recipes import resolve
from coop_envs.scoring.recorder import record
from coop_envs.scoring.rollout import play
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.task import Task
from coop_envs.wrappers.parallel import make_scenario

STEPS = 40
EPISODES = 7
"""It differs from the number of seats in most games, so that swapped axes show."""


def check_task(task: TaskLike) -> None:
    """Plays short games to find common mistakes, and raises an `InputError` that names the first one.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
    """
    for check in CHECKS:
        check(find_task(task))


def check_rules_keep_to_their_spaces(task: Task) -> None:
    """Checks what the rules return under the default settings, and under each of the `_variants`."""
    _play_checked(task, _short_game(task))
    for change, game in _variants(task):
        try:
            _play_checked(task, game)
        except Exception as error:
            advice = "Mend them, or let the settings refuse it"
            raise InputError(f"the rules fail with {change}. {advice}: {error}") from error


def check_a_seed_repeats_the_game(task: Task) -> None:
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    first, second = (_history(task.rules(_short_game(task), EPISODES, 0), 1) for _ in range(2))
    advice = "Take all chance from self.rng, and all state from begin()"
    _require(first == second, f"the same seed gave two games. {advice}")
    untouched = before == pickle.dumps((random.getstate(), np.random.get_state()))
    _require(untouched, "the rules used a global generator. Take all chance from self.rng")


def check_episodes_do_not_touch(task: Task) -> None:
    """Plays two batches whose actions differ in the first episode alone, and requires the others to be equal."""
    for seed in range(8):  # episodes may end after a step or two
        first, second = (task.rules(_short_game(task), EPISODES, seed) for _ in range(2))
        rng = np.random.default_rng(seed)
        while not (first.over or second.over):
            actions = _random_actions(first, rng)
            first.step(actions)
            actions[0] = _random_actions(second, rng)[0]
            second.step(actions)
            if first.rng.bit_generator.state != second.rng.bit_generator.state:
                break  # they have drawn different amounts of chance, and may now differ anywhere
            pairs = zip(_outcome(first), _outcome(second), strict=True)
            same = all(np.array_equal(one[1:], other[1:]) for one, other in pairs)
            _require(same, "the actions of one episode changed another. Check the axis of each sum and mean")


def check_returned_arrays_stay(task: Task) -> None:
    """Checks that a step does not overwrite the arrays that an earlier step returned."""
    batch = task.rules(_short_game(task), EPISODES, 0)
    steps = _random_steps(batch, 0)
    next(steps)
    kept = batch.observations, batch.rewards
    copies = copy.deepcopy(kept)
    list(steps)
    unchanged = all(map(np.array_equal, kept, copies))
    _require(unchanged, "a later step changed the observations or rewards of an earlier one")


def check_a_copy_goes_on_alike(task: Task) -> None:
    batch = task.rules(_short_game(task), EPISODES, 0)
    next(_random_steps(batch, 0))
    twin = copy.deepcopy(batch)
    alike = _history(twin, 1) == _history(batch, 1)
    _require(alike, "a copy of a game went on differently: keep all state in self")


def check_pictures(task: Task) -> None:
    batch = task.rules(_short_game(task), 2, 0)
    shapes = set()
    for _ in _random_steps(batch, 0):
        frame = batch.frame(1)
        _require(isinstance(batch.text(1), str), "text() must return a string")
        _require(frame.dtype == np.uint8 and frame.shape[2:] == (3,), "frame() must return RGB as uint8")
        shapes.add(frame.shape)
    _require(len(shapes) == 1, f"frame() must keep one size, but gave {sorted(shapes)}")
    plain = task.rules(_short_game(task), 2, 0)
    list(_random_steps(plain, 0))
    _require(np.array_equal(plain.observations, batch.observations), "drawing a game changed it")


def check_environments(task: Task) -> None:
    """Runs PettingZoo's and Gymnasium's own tests on the task's environments."""
    from gymnasium.utils.env_checker import check_env
    from pettingzoo.test import parallel_api_test, parallel_seed_test

    cycles = min(_short_game(task).max_cycles, 10)
    make_env = functools.partial(pettingzoo.make, "parallel", task.env_id, max_cycles=cycles)
    # Their warnings are advice on style.
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        parallel_api_test(make_env(), num_cycles=cycles)
        parallel_seed_test(make_env, num_cycles=cycles)
        check_env(gymnasium.make(task.env_id, focal=[0]).unwrapped, skip_render_check=True)


def check_players_and_metrics(task: Task) -> None:
    """Checks that each scripted player repeats its play from a seed, and scores within the metrics' bounds."""
    for name in (*task.players, "random"):
        first, second = (play(task, [name], EPISODES, game=_short_game(task)).scores() for _ in range(2))
        repeated = np.array_equal([*first.values()], [*second.values()], equal_nan=True)
        _require(repeated, f"the same seed gave {name} two scores. Take its chance from rng")
        for metric in task.all_metrics:
            low, high = metric.bounds or (-np.inf, np.inf)
            score = first[metric.name]
            undefined = metric.from_episode and np.isnan(score)
            _require(undefined or low <= score <= high, f"{name} scored {metric.name}={score}")
    impossible = record(task, ["random"], 2, game=_short_game(task)).impossible()
    _require(impossible is None, f"a recording holds impossible values in {impossible}")


def check_scenarios(task: Task) -> None:
    for scenario in task.scenarios:
        env = make_scenario(task, scenario.name, max_cycles=_short_game(task).max_cycles)
        first, second = (_seeded_rewards(env) for _ in range(2))
        _require(first == second, f"the same seed gave two episodes of the scenario {scenario.name}")


def check_recipes_and_hooks(task: Task) -> None:
    for name in task.recipe_names:
        settings = resolve(task, {}, name).flat()
        read_back = resolve(task, settings, name).flat()
        _require(read_back == settings, f"recipe {name} does not come back from JSON")
    for name in ("report", "analysis", "study"):
        hook = getattr(task, name)
        _require(hook is None or callable(hook), f"{name} is no function")
    _require(task.pretrained is None or task.pretrained.is_dir(), f"there is no folder {task.pretrained}")
    _require(
        all(hasattr(task.settings(), name) for name in task.settings.layout),
        "layout names what is no setting",
    )


CHECKS: tuple[Callable[[Task], None], ...] = (
    check_rules_keep_to_their_spaces,
    check_a_seed_repeats_the_game,
    check_episodes_do_not_touch,
    check_returned_arrays_stay,
    check_a_copy_goes_on_alike,
    check_pictures,
    check_players_and_metrics,
    check_scenarios,
    check_recipes_and_hooks,
    check_environments,
)


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise InputError(fault)


def _short_game(task: Task) -> GameSettings:
    """Returns the task's default settings, with episodes cut to at most `STEPS` steps."""
    game = task.settings()
    return game.changed({"max_cycles": min(game.max_cycles, STEPS)})


def _play_checked(task: Task, game: GameSettings) -> None:
    """Plays random actions with the game's checks on, even if its class has turned them off."""
    checked: Any = type(task.rules.__name__, (task.rules,), {"checked": True})
    batch = checked(game, EPISODES, 0)
    states = task.rules.state_space(game)
    for _ in _random_steps(batch, 0):
        _require(batch.terminated[0] or states.contains(batch.state(0)), "state() left its space")
        if isinstance(states, Box | MultiDiscrete):  # Others suit PettingZoo, but no central critic.
            agree = np.allclose(batch.checked_states()[0], batch.state(0))
            _require(batch.terminated[0] or agree, "state() and states() differ. Write only one of them")


def _variants(task: Task) -> Iterator[tuple[str, GameSettings]]:
    """Yields short games with one setting changed: each choice, each switch, and each integer at its minimum."""
    game = _short_game(task)
    for name, field in task.settings.model_fields.items():
        values = list(get_args(field.annotation)) if get_origin(field.annotation) is Literal else []
        if field.annotation is bool:
            values = [True, False]
        if field.annotation in (int, int | None):
            values = [limit.ge for limit in field.metadata if hasattr(limit, "ge")]
        for value in values:
            with contextlib.suppress(InputError):  # it does not go with the other defaults
                yield f"{name}={value}", game.changed({name: value})


def _random_actions(batch: BatchedGame[Any], rng: np.random.Generator) -> Any:
    actions, _ = Random().act(Seats(batch, np.arange(batch.episodes * batch.seats)), None, rng)
    return actions.reshape(batch.no_actions().shape)


def _random_steps(batch: BatchedGame[Any], seed: int) -> Iterator[None]:
    """Plays the batch to its end with random actions, and yields after each step."""
    rng = np.random.default_rng(seed)
    while not batch.over:
        batch.step(_random_actions(batch, rng))
        yield


def _outcome(batch: BatchedGame[Any]) -> list[Any]:
    """Returns the observations, rewards, terminations and events of the last step, indexed by episode first."""
    return [batch.observations, batch.rewards, batch.terminated, *batch.events.values()]


def _history(batch: BatchedGame[Any], seed: int) -> list[list[bytes]]:
    """Plays the batch to its end with random actions, and returns the bytes of every step's outcome."""
    # The gaps between the fields of Dict observations hold arbitrary bytes.
    return [[repack_fields(array).tobytes() for array in _outcome(batch)] for _ in _random_steps(batch, seed)]


def _seeded_rewards(env: Any) -> list[dict[str, float]]:
    """Returns the rewards of one episode of random actions in a parallel environment, from a fixed seed."""
    env.reset(seed=0)
    rewards = []
    while env.agents:
        rewards.append(env.step(Random().actions(env))[1])
    return rewards
