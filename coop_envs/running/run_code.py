"""Gives each training run the user's code as it was named, and keeps that code's state in the run's checkpoints."""

import contextlib
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs import user_code
from coop_envs.core.files import read_json, write_json
from coop_envs.running.run import READS, Run
from coop_envs.tasks.registry import find_task, is_built_in
from coop_envs.user_code import file_reads, loader
from coop_envs.user_code.variables import Variables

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
        files = {path: digest for path, digest in self.reads.digests.items() if path not in named}
        if files or self.variables:
            write_json(checkpoint / READS, {**self.run.trial_play, "files": files})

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
        refuse_edited(file_reads.edited(run.trial_play.get("files", {}).items()))
        roots = users_code(run)
        variables = Variables(roots) if roots else None
        yield RunCode(run, variables, stack.enter_context(file_reads.watching(in_imports=True)))


@contextlib.contextmanager
def code_left_as_it_was(run: Run) -> Iterator[None]:
    """Seeds the global generators from the run's seed, and restores the user's variables after the block.

    One process can thus play the agents of many runs, and none affects the next.
    """
    variables = Variables(users_code(run))
    random.seed(run.seed)
    np.random.seed(run.seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(run.seed)
    try:
        yield
    finally:
        variables.restore()


def refuse_edited(files: list[str]) -> None:
    """Refuses to go on with a run if any of the files that it reads are listed as edited."""
    if files:
        raise loader.changed(f"{files[0]}, which the run reads,")


def users_code(run: Run) -> list[Any]:
    """Returns the user's task, their config's classes, and the objects that the run's settings hold or name."""
    named = (reference for reference in user_code.pinned_files(run.settings) if reference.name)
    code: list[Any] = [] if is_built_in(run.task) else [run.task, run.task.rules]
    if run.config is not None:
        config = user_code.load(run.config) if isinstance(run.config, str) else run.config
        code.append([config.learner_class, config.callbacks_class])
    return [*code, *run.objects.values(), *(user_code.load(str(reference)) for reference in named)]
