"""A search space as users give it, and the trials that are drawn from it."""

import math
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from coop_envs.core.errors import InputError
from coop_studies.store.axes import as_axes

EDGE = 0.1
"""A value lies at the edge of a range if it is within this share of the range's length from an end."""
SAMPLES_PER_PART = 100
_NUMBER = r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*"
_RANGE = re.compile(rf"{_NUMBER}:{_NUMBER}(:\s*log)?")


@dataclass(frozen=True)
class Dimension:
    """The values that tuning may give to one setting."""

    domain: Any
    """The distribution, as one of Ray Tune's domains."""

    def draws(self, setting: str, seed: int, count: int) -> Iterator[Any]:
        """Yields values, of which each `count` in a row come from `count` equally likely parts of the distribution.

        The parts come in random order, so several settings form a Latin hypercube. Each setting has its own random
        stream, so that methods which share it try the same values.
        """
        rng = np.random.default_rng([seed, zlib.crc32(setting.encode())])
        while True:
            # Tune's domains have no quantile function, so a sorted sample stands for one.
            sample = self.domain.sample(size=count * SAMPLES_PER_PART, random_state=rng)
            ordered = sorted(sample, key=self.choices.index if self.choices else None)
            for part in rng.permutation(count):
                drawn = ordered[part * SAMPLES_PER_PART + rng.integers(SAMPLES_PER_PART)]
                value = np.asarray(drawn, object).item()
                yield float(f"{value:g}") if isinstance(value, float) and not self.choices else value

    @property
    def choices(self) -> list[Any]:
        """The listed values. A range has none."""
        return list(getattr(self.domain, "categories", ()))

    def description(self) -> dict[str, Any]:
        """Returns the `text` for a report, and the two values at or beyond which a result lies at an edge."""
        from ray.tune.search.sample import Integer, LogUniform, Normal, Quantized

        if self.choices:
            try:
                numbers = [float(choice) for choice in self.choices]
            except ValueError:
                numbers = []
            edges = [min(numbers), max(numbers)] if len(numbers) > 1 else []
            return {"text": ", ".join(map(str, self.choices)), "edges": edges}
        sampler = self.domain.get_sampler()
        is_stepped = isinstance(sampler, Quantized) and sampler.q != 1
        sampler = sampler.sampler if isinstance(sampler, Quantized) else sampler
        if isinstance(sampler, Normal):
            return {"text": f"normal, with mean {sampler.mean:g} and deviation {sampler.sd:g}", "edges": []}
        low = self.domain.lower
        high = self.domain.upper - (isinstance(self.domain, Integer) and not is_stepped)
        logarithmic = isinstance(sampler, LogUniform)
        points = (np.geomspace if logarithmic else np.linspace)(low, high, round(1 / EDGE) + 1)
        text = f"{low:g} to {high:g}" + ", logarithmic" * logarithmic
        return {"text": text, "edges": points[[1, -2]].tolist()}


def dimension(key: str, given: Any, checked: Callable[[float], Any]) -> Dimension:
    """Returns the dimension for a list, a range `LOW:HIGH[:log]`, or a distribution of Ray Tune.

    `checked` returns a number as the setting holds it, which shows whether a range is one of whole numbers.
    """
    from ray import tune
    from ray.tune.search.sample import Categorical, Float, Function, Integer

    if isinstance(given, Float | Integer):
        return Dimension(given)
    if isinstance(given, Function):
        raise InputError(
            f"the space's {key} must be a list or a distribution, and cannot be tune.sample_from"
        )
    if isinstance(given, str) and (match := _RANGE.fullmatch(given)):
        low, high, logarithmic = float(match[1]), float(match[2]), bool(match[3])
        if not (low < high and math.isfinite(high - low)) or (logarithmic and low <= 0):
            raise InputError(
                f"--space {key}={given}: a range must rise, and a logarithmic one must lie above 0"
            )
        ends = checked(low), checked(high)
        if all(isinstance(end, int) for end in ends):
            return Dimension((tune.lograndint if logarithmic else tune.randint)(ends[0], ends[1] + 1))
        return Dimension((tune.loguniform if logarithmic else tune.uniform)(low, high))
    if isinstance(given, str):
        given = [value.strip() for value in given.split(",")]
    elif isinstance(given, Categorical):
        given = given.categories
    elif isinstance(given, Mapping):
        if "grid_search" not in given:
            raise InputError(
                f"the space's {key} cannot be a dict. Name one method's setting as '{key}:SETTING'"
            )
        given = given["grid_search"]
    return Dimension(tune.choice(as_axes({key: given})[key]))
