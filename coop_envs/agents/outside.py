"""Models from other trainers as players."""

import contextlib
import hashlib
import inspect
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.settings import GameSettings
from coop_envs.game.players import Player, Seats
from coop_envs.game.spaces import as_dict


def has_predict(policy: Any) -> bool:
    """Whether a policy is a model with the method `predict` of Stable-Baselines3."""
    if isinstance(policy, type) or not callable(getattr(policy, "predict", None)):
        return False
    # A user's own callable may have a helper of that name.
    return not callable(policy) or "episode_start" in inspect.signature(policy.predict).parameters


class PredictingPlayer(Player):
    """Plays all its seats in one call of `actions, state = model.predict(observations, ...)`.

    The actions are sampled, as those of our own agents are. A model that explores epsilon-greedily, such as DQN,
    plays its greedy action.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.identity = weights_digest(getattr(model, "policy", model))
        self._parameters = inspect.signature(model.predict).parameters

    @property
    def label(self) -> str:
        return type(self.model).__name__

    def check_fits(self, game: GameSettings, observation_space: Any, action_space: Any) -> None:
        observes = getattr(self.model, "observation_space", observation_space)
        acts = getattr(self.model, "action_space", action_space)
        # Stable-Baselines3 moves the channels of a picture to the front.
        same_shape = sorted(observes.shape or ()) == sorted(observation_space.shape or ())
        if not same_shape or acts != action_space:
            raise InputError(
                f"this {self.label} has the spaces {observes} and {acts}, but the game has {observation_space} and "
                f"{action_space}. If it trained in a wrapper, give a policy that does the wrapper's work"
            )

    def start(self, seats: Seats, rng: np.random.Generator) -> None:
        self.check_fits(seats.batch.game, seats.batch.observation_space, seats.batch.action_space)

    def act(self, seats: Seats, memory: Any, rng: np.random.Generator) -> tuple[Array, Any]:
        observations = as_dict(seats.observations)
        if normaliser := getattr(self.model, "get_vec_normalize_env", lambda: None)():
            observations = normaliser.normalize_obs(observations)
        offered = {
            "state": memory,
            "episode_start": np.full(len(seats), memory is None),
            "deterministic": hasattr(self.model, "exploration_rate"),
            "action_masks": seats.action_masks,
        }
        options = {name: value for name, value in offered.items() if name in self._parameters}
        with seeded_globals(rng):
            answer = self.model.predict(observations, **options)
        if not isinstance(answer, tuple) or len(answer) != 2:
            raise InputError(f"{self.label}.predict() must return (actions, state)")
        return answer


@contextlib.contextmanager
def seeded_globals(rng: np.random.Generator) -> Iterator[None]:
    """Seeds the global generators of NumPy, `random` and torch from `rng`, and puts their states back afterwards."""
    seed = int(rng.integers(2**32))
    with contextlib.ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(random.setstate, random.getstate())
        np.random.seed(seed)
        random.seed(seed)
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        yield


def weights_digest(module: Any) -> str | None:
    """Returns a digest of a torch module's tensors, or None if the object has none."""
    tensors = module.state_dict().values() if hasattr(module, "state_dict") else ()
    content = b"".join(
        tensor.cpu().double().numpy().tobytes() for tensor in tensors if hasattr(tensor, "cpu")
    )
    return hashlib.sha256(content).hexdigest()[:16] if content else None
