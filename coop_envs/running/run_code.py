"""Gives each training run the user's code as it was named, and keeps that code's state in the run's checkpoints."""

import contextlib
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs import user_code
from coop_envs.core.files import read_json, write_json
from coop_envs.running.run import Run
from coop_envs.tasks.registry import find_task, is_built_in
from coop_envs.user_code import file_reads, loader
from coop_envs.user_code.variables import Variables

READS = "reads.json"
"""In a checkpoint: the digests of the files that were read in training, by the user's code or as partners."""
VARIABLES = "variables_state.pkl"
"""In a checkpoint: the variables of the user's code. It is empty if they could not be saved."""


@dataclass(frozen=True)
class RunCode:
    """The user's code in one run. `variables` is None if the run has none."""

    run: Run
    variables: Variables | None
    reads: file_reads.Reads

    def save(self, checkpoint: Path) -> None:
        """Adds the code's state to a checkpoint that is being written."""
        if self.variables:
            (checkpoint / VARIABLES).write_bytes(self.variables.save() or b"")
        # Files that the settings name have their digests there, and may move.
        named = {str(reference.path) for reference in user_code.pinned_files(self.run.settings)}
        if files := {path: digest for path, digest in self.reads.digests.items() if path not in named}:
            write_json(checkpoint / READS, {"files": files})

    def restore(self, checkpoint: Path) -> None:
        """Brings the code to the state that it had at the checkpoint, if the checkpoint holds that."""
        if self.variables and (checkpoint / VARIABLES).exists():
            self.variables.restore((checkpoint / VARIABLES).read_bytes())
        if (checkpoint / READS).exists():
            self.reads.opened.update(read_json(checkpoint / READS)["files"] | self.reads.opened)


def can_go_on_from(checkpoint: Path) -> bool:
    """Whether a run can resume from this checkpoint. It cannot if the state of the user's code could not be saved."""
    return not (checkpoint / VARIABLES).exists() or (checkpoint / VARIABLES).stat().st_size > 0


@contextlib.contextmanager
def fresh_code(run: Run) -> Iterator[RunCode]:
    """Runs the user's files anew in the process that trains the run, and notes which files their code reads."""
    with contextlib.ExitStack() as stack:
        if run.working_folder.is_dir():  # a node of a cluster may lack it
            stack.enter_context(contextlib.chdir(run.working_folder))
        loader.forget_all()
        if run.task.source:
            run = replace(run, task=find_task(run.task.source))
        roots = _users_code(run)
        variables = Variables(roots) if roots else None
        yield RunCode(run, variables, stack.enter_context(file_reads.watching(in_imports=True)))


@contextlib.contextmanager
def code_left_as_it_was(run: Run) -> Iterator[None]:
    """Seeds the global generators from the run's seed, and restores the user's variables after the block.

    One process can thus play the agents of many runs, and none affects the next.
    """
    variables = Variables(_users_code(run))
    random.seed(run.seed)
    np.random.seed(run.seed)
    try:
        yield
    finally:
        variables.restore()


def check_reads(folders: Iterable[Path], against_disk: bool) -> None:
    """Refuses the training runs below `folders` if their code read different contents from one file.

    With `against_disk`, each file that still exists must also be as it was then.
    """
    digests: dict[str, str] = {}
    for record in (path for folder in folders for path in folder.glob(f"**/iteration_*/{READS}")):
        for file, digest in read_json(record)["files"].items():
            if against_disk and file not in digests and Path(file).is_file():
                digests[file] = file_reads.file_digest(Path(file))
            if digests.setdefault(file, digest) != digest:
                raise loader.changed(f"{file}, which the run reads,")


def _users_code(run: Run) -> list[Any]:
    """Returns the user's task, and the objects that the run's settings hold or name."""
    named = (reference for reference in user_code.pinned_files(run.settings) if reference.name)
    task = [] if is_built_in(run.task) else [run.task, run.task.rules]
    return [*task, *run.objects.values(), *(user_code.load(str(reference)) for reference in named)]
