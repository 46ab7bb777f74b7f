"""The temporary folders of a local Ray."""

import contextlib
import getpass
import os
import shlex
import tempfile
from pathlib import Path

from coop_envs.core.errors import InputError

LONGEST_PATH = 32
"""A socket's path may have 103 bytes, and Ray adds up to 71 to that of its folder."""
SHORT_PLACES = ("/tmp", "/var/tmp", "/dev/shm")


def make_folders() -> tuple[Path, list[Path]]:
    """Returns the path of a new folder for Ray's logs and sockets, and the folders to remove afterwards.

    The files always lie where `RAY_TMPDIR` or `TMPDIR` says. If Ray cannot use that path, it gets a short link.
    """
    place = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute()
    try:
        place.mkdir(parents=True, exist_ok=True)
        folder = _new_folder(place)
    except OSError as error:
        raise InputError(f"cannot write to {place}: {error.strerror}. Set RAY_TMPDIR to another") from None
    usable = len(bytes(folder)) <= LONGEST_PATH and shlex.quote(str(folder)) == str(folder)
    if usable or os.name != "posix":
        return folder, [folder]
    for short_place in SHORT_PLACES:
        with contextlib.suppress(OSError):
            link = _new_folder(Path(short_place)) / "link"
            link.symlink_to(folder)
            return link, [folder, link.parent]
    folder.rmdir()
    raise InputError(f"Ray's sockets need a shorter path than {place}. Set RAY_TMPDIR to a short one")


def remove_unused_torch_cache() -> None:
    """Removes the cache folder that torch creates for any optimiser, unless something was compiled into it."""
    with contextlib.suppress(OSError, KeyError):
        Path(tempfile.gettempdir(), f"torchinductor_{getpass.getuser()}").rmdir()


def _new_folder(place: Path) -> Path:
    return Path(tempfile.mkdtemp(prefix="coop-", dir=place))
