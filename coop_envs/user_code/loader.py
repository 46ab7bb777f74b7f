"""Imports a user's file, and the modules beside it, without touching `sys.path`.

The file becomes a module whose name holds its digest and its path. A pickle names the module of each class, so
another process can find the file from the pickle alone. The modules beside the file go into a package that is named
after it. So two folders may each have a `helper.py`, and a user's `signal.py` hides nothing from any library.
"""

import builtins
import functools
import hashlib
import importlib
import importlib.util
import logging
import os
import sys
import time
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.user_code import file_reads
from coop_envs.user_code.failures import failure_text
from coop_envs.user_code.origins import LOADED_PACKAGE, OUR_PACKAGES, is_loaded_by_us, is_users_module
from coop_envs.user_code.variables import Reach, data_digests


@dataclass(frozen=True)
class Inputs:
    """What a file read while it was imported."""

    files: dict[str, str]
    """The digest of each helper module and data file, by path."""
    variables: list[tuple[str, str]]
    """The digests of the values that its code is left with. They show what came by another way than `open`."""
    wrote: bool
    """Whether it wrote a file, which may be a cache that it reads from then on."""

    @functools.cached_property
    def digest(self) -> str:
        """One digest of all the inputs. It leaves their paths out, so that the files may move."""
        return digest_of(repr((sorted(self.files.values()), self.variables)).encode())


LOG = logging.getLogger(__name__)
_BESIDE = "_beside"
"""Added to the name of a file's module, it gives the package of the modules beside that file."""
_INPUTS: dict[str, Inputs] = {}
"""What each loaded file read, by the name of its module."""
_IMPORTED_ELSEWHERE: set[str] = set()
"""Users' modules on `sys.path` that were first imported by one of their files."""


def import_file(path: Path, digest: str, again: bool = False) -> tuple[ModuleType, Inputs | None]:
    """Returns the file's module and its inputs, which are None while it runs. It runs once, unless `again` is true."""
    name = f"{LOADED_PACKAGE}.{digest}_{os.fsencode(path).hex()}"
    if again:
        _forget(name)
    return importlib.import_module(name), _INPUTS.get(name)


def forget_all() -> None:
    """After this, each user's file runs anew when it is next loaded, and its variables start from the beginning."""
    _forget(f"{LOADED_PACKAGE}.")


def read_unchanged(path: Path, digest: str | None) -> bytes:
    """Returns the file's content, and refuses a file that is gone or has another digest."""
    if not path.exists():
        raise InputError(f"{path} is gone. If it has moved, give its setting again with the new path")
    content = read(path)
    if digest_of(content) != digest:
        raise changed(str(path))
    return content


def read(path: Path) -> bytes:
    """Returns the file's content. A file that cannot be read is refused with the cause."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def digest_of(content: bytes) -> str:
    """Returns the first twelve hexadecimal digits of the content's SHA-256 hash."""
    return hashlib.sha256(content).hexdigest()[:12]


def changed(what: str) -> InputError:
    """Returns the error that refuses to go on because `what`, an input, has been edited."""
    return InputError(f"{what} has changed since this run began. Put it back as it was, or use a new folder")


def _forget(prefix: str) -> None:
    """Unloads the modules whose names start with `prefix`, and the users' modules that any file imported."""
    for name in [*(name for name in list(sys.modules) if name.startswith(prefix)), *_IMPORTED_ELSEWHERE]:
        sys.modules.pop(name, None)
        _INPUTS.pop(name, None)
    _IMPORTED_ELSEWHERE.clear()


def _file_of(name: str) -> tuple[str, Path, str]:
    """Returns the module name, path and digest of the named file that this module is, or lies beside."""
    encoded = name.removeprefix(f"{LOADED_PACKAGE}.").partition(".")[0].removesuffix(_BESIDE)
    digest, _, path = encoded.partition("_")
    return f"{LOADED_PACKAGE}.{encoded}", Path(os.fsdecode(bytes.fromhex(path))), digest


class _Finder:
    """Finds users' files for Python's import system, from the paths that their module names encode."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not is_loaded_by_us(name):
            return None
        module, file, _ = _file_of(name)
        if name == module:
            loader = _NamedFileLoader(name, str(file))
            return importlib.util.spec_from_file_location(
                name, file, loader=loader, submodule_search_locations=None
            )
        if name == module + _BESIDE:
            package = ModuleSpec(name, None, is_package=True)
            package.submodule_search_locations = [str(file.parent)]
            return package
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    """Runs a user's module, with an `import` statement that also looks beside the named file."""

    def exec_module(self, module: ModuleType) -> None:
        # From the source, because cached bytecode misses an edit within the same second.
        self._run(module, Path(self.path).read_bytes())

    def _run(self, module: ModuleType, source: bytes) -> None:
        named_module, file, _ = _file_of(self.name)
        importer = functools.partial(_import, named_module + _BESIDE, file.parent)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": importer}
        exec(compile(source, self.path, "exec"), vars(module))


class _NamedFileLoader(_Loader):
    """Runs a file that was named as `FILE.py:NAME`, and notes its inputs."""

    def exec_module(self, module: ModuleType) -> None:
        _, file, digest = _file_of(self.name)
        source = read_unchanged(file, digest)
        importlib.invalidate_caches()  # a helper may be newer than Python's listing of its folder
        clocks = (time.time, time.monotonic, time.perf_counter)
        started = [clock() for clock in clocks]
        with file_reads.watching(in_imports=False) as reads:
            try:
                self._run(module, source)
            except (Exception, SystemExit) as error:  # the user's own code may raise anything
                _forget(self.name + _BESIDE)
                cause = failure_text(error)
                if isinstance(error, SyntaxError):  # its place is in no frame, as that file never ran
                    cause = f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}"
                raise InputError(f"cannot load {file.name}: {cause}") from error
            # Only what the code leads to counts, since no other variable can change a result.
            definitions = [value for name, value in vars(module).items() if not name.startswith("__")]
            reach = Reach(definitions, installed=False)
        clock_readings = [(start, clock()) for start, clock in zip(started, clocks, strict=True)]
        for path in reach.files - {self.path}:
            reads.add(path)
        _INPUTS[self.name] = Inputs(reads.digests, data_digests(reach, clock_readings), bool(reads.written))


def _import(
    package: str,
    folder: Path,
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Any = (),
    level: int = 0,
) -> Any:
    """The `import` statement of a user's file in `folder`. As in a script, a module beside the file comes first."""
    top = name.partition(".")[0]
    if level == 0 and (f"{package}.{top}" in sys.modules or _lies_in(folder, top)):
        module = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{package}.{top}"]
    if level or name in sys.modules:
        return builtins.__import__(name, globals, locals, fromlist, level)
    before = set(sys.modules)
    module = builtins.__import__(name, globals, locals, fromlist)
    new = set(sys.modules) - before
    _IMPORTED_ELSEWHERE.update(name for name in new if is_users_module(name) and not is_loaded_by_us(name))
    return module


def _lies_in(folder: Path, name: str) -> bool:
    """Whether `import name` should take a module or package from this folder."""
    spec = None if name in OUR_PACKAGES else PathFinder.find_spec(name, [str(folder)])
    if spec and name in sys.stdlib_module_names:
        if spec.loader:
            LOG.warning("`import %s` gives Python's own module. To import %s, rename it.", name, spec.origin)
        return False
    # A folder without `__init__.py` comes last, as in Python: it may hold data, and be named like a library.
    return spec is not None and (spec.loader is not None or importlib.util.find_spec(name) is None)


__path__: list[str] = []  # users' files are imported as submodules, which only a package can have
sys.meta_path.insert(0, _Finder())
