"""The one way in which a finished result is replaced: the new one grows beside it, and takes its place when whole.

The new result, or *extension*, has the layout of its folder, and holds only the files that will change.
"""

import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from coop_envs.core.files import read_json, write_atomically, write_json

UNDER_WAY = ".extension"
WHOLE = ".replacement"
"""An extension's name from when it is finished until its files are in their places."""
RETIRED = ".retired.json"
"""Lists the files of the old result that go even if no new file has their name."""
SUPERSEDED = ("summary.json", "events.out.tfevents.*", "checkpoint/iteration_*")
"""The old files that match one of these go first, if the extension has such a file in the same folder."""


def folder_of(out: Path) -> Path:
    """Returns the folder in which the extension of the output folder `out` grows."""
    return out / UNDER_WAY


def home(folder: Path) -> Path:
    """Returns the output folder to which `folder` belongs. It keeps the finished jobs and runs, which never change."""
    return folder.parent if folder.name == UNDER_WAY else folder


def latest_manifest(out: Path) -> Path:
    """Returns the path of the `run.json` that was last asked for: an extension's, or else the folder's."""
    paths = (out / WHOLE / "run.json", out / UNDER_WAY / "run.json")
    return next(filter(Path.exists, paths), out / "run.json")


def holds_results(out: Path) -> bool:
    """Whether the work, or one of its seeds, is finished."""
    return any(any(out.glob(marker)) for marker in ("summary.json", "report.html", "seed_*/summary.json"))


def begin(source: Path, place: Path) -> None:
    """Gives `place` the `run.json` of the work in `source`, unless it has one."""
    if (source / "run.json").exists() and not (place / "run.json").exists():
        write_atomically(place / "run.json", (source / "run.json").read_bytes())


def begin_run(source: Path, place: Path) -> None:
    """Gives `place` what it needs to go on training the run in `source`, unless it has it."""
    begin(source, place)
    if (source / "checkpoint").exists() and not (place / "checkpoint").exists():
        partial = place / ".checkpoint"
        shutil.copytree(source / "checkpoint", partial, dirs_exist_ok=True)
        partial.rename(place / "checkpoint")


def keep_only(out: Path, seeds: Collection[str]) -> None:
    """Drops the extension's seeds that were asked for once, and are no longer."""
    for folder in folder_of(out).glob("seed_*"):
        if folder.name not in seeds:
            shutil.rmtree(folder)


def retire(work: Path, names: Iterable[str]) -> None:
    """Removes these files of the old result. If `work` is an extension, they stay until it replaces that result."""
    if work != home(work):
        write_json(work / RETIRED, {"files": list(names)})
        return
    for name in names:
        (work / name).unlink(missing_ok=True)


def discard(out: Path) -> None:
    """Deletes the extension of the output folder `out`, if it has one."""
    # Renamed first, so that a kill cannot leave half of an extension to go on from.
    discarded = out / ".discarded"
    shutil.rmtree(discarded, ignore_errors=True)
    if folder_of(out).exists():
        shutil.rmtree(folder_of(out).rename(discarded))


def holds_no_work(out: Path) -> bool:
    """Whether the extension of `out`, if there is one, holds nothing but its `run.json`."""
    return all(path.name == "run.json" for path in folder_of(out).glob("*"))


def replace(out: Path) -> None:
    """Puts a finished extension, if there is one, in the place of the old results."""
    if holds_no_work(out):
        discard(out)
        return
    folder_of(out).rename(out / WHOLE)
    try:
        finish_replacing(out)
    except KeyboardInterrupt:  # it takes a moment, and stopping here would leave a mix of both results
        finish_replacing(out)
        raise


def finish_replacing(out: Path) -> None:
    """Moves a finished extension's files over the old results. It is safe to repeat after a kill.

    Summaries are deleted first and moved last, so a mix of both results never counts as finished.
    """
    whole = out / WHOLE
    if not whole.exists():
        return

    def move(path: Path) -> None:
        target = out / path.relative_to(whole)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)

    for manifest in sorted(whole.rglob("run.json"), key=lambda path: len(path.parts)):
        old = out / manifest.parent.relative_to(whole)
        for pattern in SUPERSEDED:
            if any(manifest.parent.glob(pattern)):
                for path in list(old.glob(pattern)):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
        move(manifest)
    if (whole / RETIRED).exists():
        retire(out, read_json(whole / RETIRED)["files"])
        (whole / RETIRED).unlink()
    files = filter(Path.is_file, whole.rglob("*"))
    for path in sorted(files, key=lambda path: (path.name == "summary.json", -len(path.parts))):
        move(path)
    shutil.rmtree(whole)
