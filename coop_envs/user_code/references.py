"""References to users' code and files, which know them by their content.

A reference is text, so it travels in settings, JSON and pickles to any process that can see the file:

    mine.py:rule                                as a user names it
    /home/me/mine.py:rule@0123456789ab          pinned to the file's content
    /home/me/mine.py:rule@0123456789abcdef...   and, by twelve more digits, to all that the file reads as it runs
    /home/me/agent_0.safetensors@0123456789ab   a pinned file of data
    <stored>/home/me/mine.py:rule@0123456789ab  disarmed: read from a result, and not named by this user

Whatever opens a result does so inside `without_running`, and passes what it read through `disarm`. `load` refuses
that until `name_again`.
"""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from coop_envs.core.errors import InputError
from coop_envs.core.number_rows import ListedRows
from coop_envs.user_code import file_reads, loader
from coop_envs.user_code.loader import Inputs, changed, digest_of, import_file

UNSTORED = "<function>:"
"""A stored setting holds this, and then the function's name, in place of a Python function."""
_DISARMED = "<stored>"
_DIGESTS = r"(?P<digest>[0-9a-f]{12})(?P<inputs>[0-9a-f]{12})?"
_REFERENCE = re.compile(rf"(?P<path>.+?)(?::(?P<name>[^\W\d]\w*))?(?:@{_DIGESTS})?", re.DOTALL)
_MAY_RUN = ContextVar("may_run", default=True)


class Reference(NamedTuple):
    """The parts of `FILE[:NAME][@DIGEST]`."""

    path: Path
    name: str | None
    """The name of the object in the file. A file of data has none."""
    digest: str | None
    inputs: str | None = None
    """The digest of the helper modules and data that the file reads. Folders from before 0.3.0 have none."""

    def __str__(self) -> str:
        name = f":{self.name}" if self.name else ""
        digest = f"@{self.digest}{self.inputs or ''}" if self.digest else ""
        return f"{self.path}{name}{digest}"


def parse(text: str) -> Reference:
    """Splits `FILE[:NAME][@DIGEST]` into its parts. Any other text is a path with neither."""
    parts = _REFERENCE.fullmatch(text.removeprefix(_DISARMED))
    if not parts:
        return Reference(Path(), None, None)
    return Reference(Path(parts["path"]), parts["name"], parts["digest"], parts["inputs"])


def pin(text: str) -> str:
    """Returns the reference with its absolute path and its digests. One that has a digest keeps it.

    A file of code is run, to see what it reads.
    """
    if text.startswith((_DISARMED, UNSTORED)):
        return text
    reference = parse(text)
    if reference.digest and reference.path.is_absolute():
        return text
    path = reference.path.resolve()
    if reference.digest:
        return str(reference._replace(path=path))
    digest = digest_of(loader.read(path))
    inputs = _present_inputs(path, digest) if reference.name and _MAY_RUN.get() else None
    return str(Reference(path, reference.name, digest, inputs.digest if inputs else None))


def _present_inputs(path: Path, digest: str) -> Inputs | None:
    """Returns what the file reads. It runs again if an input has changed since it last ran, or if it wrote a file."""
    _, inputs = import_file(path, digest)
    if inputs and (inputs.wrote or file_reads.edited(inputs.files.items())):
        _, inputs = import_file(path, digest, again=True)
    return inputs


@contextlib.contextmanager
def without_running() -> Iterator[None]:
    """In this block, `pin` runs no file, so that settings from a stranger's result can be checked."""
    token = _MAY_RUN.set(False)
    try:
        yield
    finally:
        _MAY_RUN.reset(token)


def may_run() -> bool:
    """Whether users' files may run now. They may not within `without_running`."""
    return _MAY_RUN.get()


def load(text: str) -> Any:
    """Returns the object that `FILE.py:NAME[@DIGEST]` names. It refuses a file that has changed, or whose inputs have.

    The file's classes and functions can be pickled, for any process that sees the same file.
    """
    if text.startswith(UNSTORED):
        raise InputError(f"{text.removeprefix(UNSTORED)} was a Python function, which a file cannot hold")
    if text.startswith(_DISARMED):
        raise NotNamed(parse(text))
    path, name, digest, pinned_inputs = parse(pin(text))
    if not (name and digest):
        raise InputError(f"{text!r} should read FILE.py:NAME")
    module, inputs = import_file(path, digest)
    if inputs and pinned_inputs not in (None, inputs.digest):
        module, second_inputs = import_file(path, digest, again=True)  # the first may date from before a mend
        if second_inputs and second_inputs.digest != pinned_inputs:
            raise _other_inputs(path, second_inputs, import_file(path, digest, again=True)[1] or inputs)
    if not hasattr(module, name):
        raise InputError(f"{path} defines no {name}")
    return getattr(module, name)


def _other_inputs(path: Path, inputs: Inputs, repeated: Inputs) -> InputError:
    """Returns the error for a file whose inputs are not the pinned ones, given those of two runs of the file."""
    if unsteady := set(inputs.variables) - set(repeated.variables):
        return InputError(
            f"{min(unsteady)[0]} has another value each time that {path} runs, so no seed would repeat a run. "
            "Give each random generator a seed"
        )
    files = ", ".join(Path(file).name for file in inputs.files)
    return changed(f"something that {path} reads ({files or 'such as an environment variable'})")


def can_load(value: Any) -> bool:
    """Whether a setting's value can be loaded. A disarmed reference and a stored function's name cannot."""
    return not (isinstance(value, str) and value.startswith((_DISARMED, UNSTORED)))


class NotNamed(InputError):
    """A result names code that the user has not named. Catch it to add your command's way to name it."""

    def __init__(self, reference: Reference) -> None:
        super().__init__(reference)
        self.reference = reference._replace(digest=None, inputs=None)

    def __str__(self) -> str:
        return f"opening a result does not execute the code that it names, here {self.reference}"


def disarm(value: Any) -> Any:
    """Marks each reference to code in checked settings, or in one value, so that `load` refuses it."""
    return _map(value, lambda text: _DISARMED + text if _is_live_code(text) else text)


def as_named(value: Any) -> Any:
    """Undoes `disarm`, for text that is shown or stored. To run the code, use `name_again`."""
    return _map(value, lambda text: text.removeprefix(_DISARMED))


def name_again(value: Any, named: Iterable[str]) -> Any:
    """Arms stored settings again: each reference that the user has `named` replaces the one with the same content."""
    for text in map(pin, named):
        if not any(same_content(stored, text) for stored in _texts(value)):
            known = ", ".join(str(parse(stored)) for stored in _texts(value) if stored.startswith(_DISARMED))
            raise InputError(
                f"{text} is not the code that this result was made with: {known or 'it has none'}"
            )
        value = _map(value, lambda stored, text=text: text if same_content(stored, text) else stored)  # type: ignore[misc]
    return value


def same_content(old: Any, new: Any) -> bool:
    """Whether two values of a setting are equal, but for where their pinned files lie."""
    if isinstance(old, list) and isinstance(new, list):
        return old == new or (len(old) == len(new) and all(map(same_content, old, new)))
    if isinstance(old, str) and isinstance(new, str):
        if re.fullmatch(_DIGESTS, old) and re.fullmatch(_DIGESTS, new):  # those of Python objects
            return old.startswith(new) or new.startswith(old)
        before, now = parse(old), parse(new)
        if before.digest:
            same_inputs = before.inputs == now.inputs or None in (before.inputs, now.inputs)
            return (before.name, before.digest) == (now.name, now.digest) and same_inputs
    return bool(old == new)


def check_unchanged(value: Any) -> None:
    """Refuses settings that pin a file which has been edited since, or which reads one that has.

    It runs the code that they name. A file that is gone is passed over, as it may not be needed.
    """
    for reference in pinned_files(value):
        if reference.path.is_file():
            read_pinned(reference)
            if reference.inputs:
                load(str(reference))


def pinned_files(value: Any) -> list[Reference]:
    """Returns the references with a digest that stand in settings, or in one value."""
    return [reference for reference in map(parse, dict.fromkeys(_texts(value))) if reference.digest]


def read_pinned(reference: Reference) -> bytes:
    """Returns the file's content, and refuses it if that is not the content that was pinned."""
    return loader.read_unchanged(reference.path, reference.digest)


def _is_live_code(text: str) -> bool:
    return parse(text).name is not None and not text.startswith((_DISARMED, UNSTORED))


def _map(value: Any, change: Callable[[str], str]) -> Any:
    """Applies `change` to every text in nested dicts and lists."""
    if isinstance(value, dict):
        return {key: _map(part, change) for key, part in value.items()}
    if isinstance(value, list) and not isinstance(value, ListedRows):
        return [_map(part, change) for part in value]
    return change(value) if isinstance(value, str) else value


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list) and not isinstance(value, ListedRows):
        parts = value.values() if isinstance(value, dict) else value
        return [text for part in parts for text in _texts(part)]
    return [value] if isinstance(value, str) else []
