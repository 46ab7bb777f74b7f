"""The tasks under RLlib and Tune. Needs the `train` extra."""

from typing import Any

import lazy_loader

from coop_training.moved_names import install as _install_moved_names

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_install_moved_names()


def __getattr__(name: str) -> Any:
    try:
        return _load(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}. {name} needs the extra coop-envs[train]", name=error.name
        ) from error
