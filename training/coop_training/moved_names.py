"""Lets `Algorithm.from_checkpoint` open the checkpoints of version 0.2, whose pickles name files that have moved.

Later checkpoints name public paths only (see `base/pickling.py`), so these tables never grow.
"""

import pkgutil
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from coop_envs.user_code.origins import LOADED_PACKAGE

_ONCE_IN_BATCHED = ("game", "methods", "players", "recording", "scenario", "settings")
OLD_MODULES = {
    *(f"coop_envs.batched.{name}" for name in _ONCE_IN_BATCHED),
    *(f"coop_envs.{name}" for name in ("batched", "core.registry", "faces", "faces.parallel", "tasks")),
    *(f"coop_training.ppo.{name}" for name in ("algorithm", "learner", "networks")),
    *(f"coop_training.population.{name}" for name in ("algorithm", "config")),
}
"""What these modules held is now exported under the same name by `coop_envs` or `coop_training`, or is in `RENAMED`."""
RENAMED = {
    "find_task": "coop_training:restored_task",
    "_rebuilt": "coop_training:restored_task",
    "parallel_env": "coop_envs.wrappers.parallel:parallel_env",
    "shared_module": "coop_training:population_module",
    "Agent": "coop_training.ppo.networks.modules:NetworkModule",
}
OLD_LOADED_PACKAGE = "coop_envs.core.user_code"
"""A user's file was imported as a module of this package, as it now is of `LOADED_PACKAGE`."""


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        """Fetches a name that the module no longer has from where it now is."""
        if self.__name__.startswith(f"{OLD_LOADED_PACKAGE}.") and not name.startswith("__"):
            module = self.__name__.replace(OLD_LOADED_PACKAGE, LOADED_PACKAGE, 1)
            return pkgutil.resolve_name(f"{module}:{name}")
        if name in RENAMED:
            return pkgutil.resolve_name(RENAMED[name])
        for package in (sys.modules["coop_envs"], sys.modules["coop_training"]):
            if name in package.__all__:
                return getattr(package, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


class _Importer:
    """Imports each old module as an `_OldModule`, which is empty if its file is gone."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in OLD_MODULES and not name.startswith(OLD_LOADED_PACKAGE):
            return None
        spec: Any = PathFinder.find_spec(name, path)
        if spec and spec.loader:
            spec.loader.create_module = self.create_module
            return spec  # type: ignore[no-any-return]
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Does nothing, because a module that is gone has no code."""


def install() -> None:
    """Makes the old names importable. A checkpoint's first name is in `coop_training`, whose import calls this."""
    sys.meta_path.insert(0, _Importer())
    for name in OLD_MODULES & sys.modules.keys():
        sys.modules[name].__class__ = _OldModule
