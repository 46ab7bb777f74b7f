"""What is wrong with a cohort's sessions, gathered so that it can be put right in one go."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from coop_envs.core.errors import InputError

MOST_NAMED = 3


class Faults:
    def __init__(self, source: Path) -> None:
        self.source = source
        self._sessions: dict[str, list[str]] = defaultdict(list)
        self._first: dict[str, str] = {}

    def add(self, session: str, cause: object, files: Iterable[str] = ()) -> None:
        """Records a fault of a session, or of the whole cohort if `session` is empty.

        Causes that differ only in the names of their sessions' `files` are one, and the first stands for all.
        """
        general = str(cause)
        for file in files:
            general = general.replace(str(Path(file)), "")
        self._sessions[self._first.setdefault(general, str(cause))].append(session)

    def refuse(self) -> None:
        """Raises the error that lists them, if there are any. A cause that sessions share stands once."""
        lines = [f"{few(names)}: {cause}" if any(names) else cause for cause, names in self._sessions.items()]
        if len(lines) == 1:
            raise InputError(f"{self.source}: {lines[0]}")
        if lines:
            listed = "".join(f"\n- {line}" for line in lines)
            raise InputError(f"{self.source} has {len(lines)} faults, so nothing was analysed:{listed}")


def few(names: list[str]) -> str:
    """Lists the first few names, and says how many more there are."""
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return "; ".join(names[:MOST_NAMED]) + more
