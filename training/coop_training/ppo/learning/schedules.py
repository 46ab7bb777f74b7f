"""What changes from one iteration to the next. It all follows from the settings and the run's clock."""

from typing import Any, NamedTuple

import numpy as np
from ray.rllib.utils.schedules.scheduler import Scheduler

from coop_envs.learning.methods import towards_floor
from coop_envs.learning.plan import Plan


class Clock(NamedTuple):
    """An iteration's place in the run."""

    iteration: int
    """The first iteration is 0."""
    env_steps: int
    """The environment steps that were sampled before this iteration."""
    stage: str
    ends_stage: bool
    decay_age: int
    """The iterations since the learning rate's schedule began. It does not run in a curriculum's early stages."""


class Coefficients(NamedTuple):
    """One iteration's learning rate, and its weights of the entropy and of the curiosity bonus."""

    lr: float
    entropy: float
    curiosity: float


def clock(plan: Plan, iteration: int, env_steps: int = 0) -> Clock:
    """Returns an iteration's place in the run. Past the run's end, the last stage goes on."""
    lengths = plan.training.stages
    ends = np.cumsum(list(lengths.values())).tolist()
    index = min(int(np.searchsorted(ends, iteration, side="right")), len(ends) - 1)
    stage = list(lengths)[index]
    # The decay does not depend on the stage's length, so an extended run equals one that was long at first.
    decay_age = 0 if plan.is_early(stage) else iteration - (ends[index] - lengths[stage])
    return Clock(iteration, env_steps, stage, iteration + 1 in ends, decay_age)


def coefficients(config: Any, now: Clock) -> Coefficients:
    """Returns this iteration's coefficients, from the config of the run or of one module."""
    curiosity_decay = 0 if config.curiosity_fade is None else min(now.iteration / config.curiosity_fade, 1)
    return Coefficients(
        lr=_scheduled(config.lr, config.lr_floor, config, now),
        entropy=_scheduled(config.entropy_coeff, config.entropy_floor, config, now),
        curiosity=config.curiosity_weight * (1 - curiosity_decay),
    )


def decay_progress(config: Any, now: Clock) -> float:
    """Returns the share of the decay that has passed: 0 until `lr_hold`, and 1 after `lr_decay` more iterations."""
    return float(np.clip((now.decay_age - config.lr_hold) / max(config.lr_decay, 1), 0, 1))


def is_schedule(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _scheduled(value: Any, floor: float, config: Any, now: Clock) -> float:
    """Returns a setting's value in this iteration: by RLlib's schedule if it is one, or on its way to its floor."""
    if is_schedule(value):
        return float(Scheduler(value).update(now.env_steps))
    return towards_floor(float(value), floor, decay_progress(config, now))
