"""Makes instances of an outside environment, keeps idle ones for later episodes, and closes them."""

import atexit
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pettingzoo import AECEnv

from coop_envs.core.errors import InputError, UserCodeFailed
from coop_envs.user_code.failures import failure_text, is_from_user_code

Arguments = tuple[tuple[str, Any], ...]
"""The keyword arguments of an instance, in a form that can be hashed."""
MAX_IDLE = 32
"""Before a new instance is made, the oldest idle ones beyond this number are closed."""
_IDLE: list[tuple[Any, Any]] = []
"""The instances that play no episode, oldest first, each after the key under which it may be taken again."""
_OPEN: dict[int, Any] = {}
"""All instances that have not been closed, by their ids."""


@dataclass(frozen=True, eq=False)
class Factory:
    """The user's way to make an environment.

    Args:
        make: The function or class that makes it.
        wrappers: The functions that are then applied to it, in order.
        declared_at: The file and line of the call to `from_pettingzoo`.
        label: The name of the environment's class.
        takes_render_mode: Whether `make` takes the keyword `render_mode`.
    """

    make: Callable[..., Any]
    wrappers: tuple[Callable[[Any], Any], ...]
    declared_at: str
    label: str = "the environment"
    takes_render_mode: bool = False

    @property
    def __name__(self) -> str:
        """The name by which a run's digest knows the factory, so that it does not depend on a library's inside."""
        return self.label

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def new(self, arguments: Mapping[str, Any]) -> Any:
        """Returns a new, wrapped instance, and refuses anything but a parallel environment."""
        close_idle(keep=MAX_IDLE)
        try:
            env = self.make(**arguments)
            for wrapper in self.wrappers:
                env = wrapper(env)
        except Exception as error:
            raise InputError(f"{self.label} could not be made: {self.failure(error)}") from error
        if isinstance(env, AECEnv):
            if env.metadata.get("is_parallelizable"):
                raise InputError(
                    f"{env} is an AEC environment. Give wrappers=[pettingzoo.utils.aec_to_parallel]"
                )
            raise InputError(f"the agents of {env} take turns, but those of a task must all move at once")
        if not getattr(env, "possible_agents", None):
            raise InputError(
                f"{type(env).__name__} is no PettingZoo parallel environment with possible_agents"
            )
        _OPEN[id(env)] = env
        return env

    def take(self, arguments: Arguments) -> Any:
        """Returns an idle instance with these arguments, or else a new one."""
        for index, (key, env) in enumerate(_IDLE):
            if key == (self, arguments):
                del _IDLE[index]
                return env
        return self.new(dict(arguments))

    def give_back(self, arguments: Arguments | None, env: Any) -> None:
        """Makes an instance idle. Without `arguments` it is never taken again, and only waits to be closed.

        It is not closed at once, because many environments then shut down pygame for all the others too.
        """
        _IDLE.append(((self, arguments), env))

    def failure(self, error: BaseException) -> str:
        """Says where the environment failed. If that is in a library, it adds the user's line that named it."""
        origin = "" if is_from_user_code(error) else f" (in the environment from {self.declared_at})"
        return failure_text(error) + origin

    def call(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Calls a method of an instance, and raises any error again with its file and line."""
        try:
            return method(*arguments, **keywords)
        except Exception as error:
            raise UserCodeFailed(self.failure(error)) from error


def close_idle(keep: int = 0) -> None:
    """Closes the idle instances, except for the newest `keep`."""
    while len(_IDLE) > keep:
        _close(_IDLE.pop(0)[1])


@atexit.register
def _close_all() -> None:
    for env in list(_OPEN.values()):
        _close(env)


def _close(env: Any) -> None:
    _OPEN.pop(id(env), None)
    with contextlib.suppress(Exception):  # Its episodes are over, so a failure here must not cost a result.
        env.close()
