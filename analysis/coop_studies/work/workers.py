"""Runs independent jobs on this machine's cores or on a Ray cluster, and stores each result as it comes."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
from numpy.typing import NDArray

from coop_envs.core import environment
from coop_envs.core.errors import InputError, RunFailed
from coop_envs.core.files import read_tensors, write_tensors
from coop_envs.core.resources import cores
from coop_envs.user_code.failures import naming_user_code
from coop_studies.store import extensions
from coop_studies.store.job_files import job_name, job_path
from coop_studies.work import display, signals
from coop_studies.work.ray_session import ray_session

Result = dict[str, NDArray[Any]]
Outcomes = Generator[tuple["Job", Any], None, None]
MOST_RAY_TASKS = 10_000
SAFE_PATH = {"PYTHONSAFEPATH": "1"}
"""Without it, a new Python searches the working folder first, where a file such as `signal.py` shadows a library."""
_STARTING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Job:
    """A call whose result depends on its arguments alone, which must fit in JSON."""

    function: Callable[..., Result]
    arguments: dict[str, Any]
    cost: float = 1
    depends_on: dict[str, Any] = field(default_factory=dict)
    """Other values that decide the result, such as the digest of a file. They name the job, but are not passed."""
    objects: dict[str, Any] = field(default_factory=dict)
    """Arguments that are no part of the job's name, such as Python objects. The folder's manifest vouches for them."""
    isolated: bool = False
    """Whether it needs a process of its own even with one worker. Nothing else can stop compiled code that loops."""

    @cached_property
    def name(self) -> str:
        return job_name(self.function.__name__, self.arguments | self.depends_on)


@dataclass(frozen=True)
class Workers:
    """Where jobs run: in `count` processes here, or as Ray tasks at `address`."""

    count: int | None = None
    address: str | None = None

    @property
    def processes(self) -> int:
        return self.count or cores()


class JobStore:
    """The results of the jobs of one output folder."""

    def __init__(self, out: Path) -> None:
        self.out = extensions.home(out)

    def __contains__(self, job: Job) -> bool:
        return self._path(job).exists()

    def __getitem__(self, job: Job) -> Result:
        return read_tensors(self._path(job))[0]

    def complete(
        self,
        jobs: Sequence[Job],
        workers: Workers,
        description: str,
        on_result: Callable[[Job], None] | None = None,
        on_failure: Callable[[Job, Exception], None] | None = None,
    ) -> None:
        """Runs the jobs that have no result yet, the longest first.

        A job that fails stops all, unless `on_failure` takes its error. A worker that dies always does.
        """
        unfinished = {job.name: job for job in jobs if job not in self}
        waiting = sorted(unfinished.values(), key=lambda job: -job.cost)
        if not waiting:
            return
        run = _attempt if on_failure else _run
        total, done = sum(job.cost for job in waiting), 0.0
        with contextlib.ExitStack() as stack:
            show = stack.enter_context(display.current().progress(description))
            if workers.address:
                stack.enter_context(ray_session(self.out / "ray.log", workers.address))
                results = _on_ray(waiting, workers.count, run)
            else:
                results = run_here(waiting, workers.processes, run)
            for job, result in stack.enter_context(contextlib.closing(results)):
                if on_failure and isinstance(result, Exception):
                    on_failure(job, result)
                else:
                    write_tensors(self._path(job), result, {"job": job.function.__name__})
                    if on_result:
                        on_result(job)
                done += job.cost
                show(done / total)

    def _path(self, job: Job) -> Path:
        return job_path(self.out, job.name)


def _run(job: Job) -> Result:
    """Returns the job's result. A failure in the user's code is reported with its file and line."""
    with naming_user_code():
        return job.function(**job.arguments | job.objects)


def _attempt(job: Job) -> Result | Exception:
    """Returns the job's result, or the error that explains why it has none."""
    try:
        return _run(job)
    except (InputError, RunFailed) as error:
        return error


def run_here(jobs: Sequence[Job], processes: int, run: Callable[[Job], Any] = _run) -> Outcomes:
    """Runs jobs on this machine, and yields each with its result as it finishes. Nothing is stored."""
    processes = min(processes, len(jobs))
    if processes == 1 and not any(job.isolated for job in jobs):
        yield from ((job, run(job)) for job in jobs)
        return
    # Unlike the standard library's, loky's workers do not run the user's script again, and take a notebook's functions.
    import loky

    with _starting_processes():  # this starts the resource tracker, which unblocks some signals again
        pool = loky.ProcessPoolExecutor(
            processes, initializer=_follow, initargs=(os.getpid(),), env=SAFE_PATH
        )
    try:
        with _starting_processes():
            futures = {pool.submit(run, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    except loky.BrokenProcessPool:
        raise RunFailed(
            "a worker process died: it was killed, crashed or ran out of memory. Add --resume to go on"
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


@contextlib.contextmanager
def _starting_processes() -> Iterator[None]:
    """Makes the processes that start in this block ignore stop signals and the working folder's modules."""
    with _STARTING, signals.kept_from_children(), environment.variables(**SAFE_PATH):
        yield


def _follow(owner: int) -> None:
    """Makes a worker ignore Ctrl-C, and end when the process with the id `owner` ends, however that happens."""

    def wait() -> None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(owner)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


def _on_ray(jobs: Sequence[Job], at_once: int | None, run: Callable[[Job], Any]) -> Outcomes:
    """Runs jobs as Ray tasks, at most `at_once` at a time, and yields each with its result as it finishes."""
    import ray

    from coop_training.runtime import scheduling

    needs = scheduling.Needs()
    scheduling.most_cpus(needs)  # which refuses a cluster without any
    remote, waiting = ray.remote(run), list(reversed(jobs))
    running: dict[Any, Job] = {}
    while waiting or running:
        while waiting and len(running) < (at_once or MOST_RAY_TASKS):
            running[remote.remote(waiting[-1])] = waiting[-1]
            waiting.pop()
        while not (finished := ray.wait(list(running), timeout=scheduling.CHECK_SECONDS)[0]):
            scheduling.check_nodes_remain(needs)
        (ready,) = finished
        try:
            yield running.pop(ready), ray.get(ready)
        except ray.exceptions.RayError as error:
            if isinstance(getattr(error, "cause", None), InputError | RunFailed):
                raise error.cause from None
            raise RunFailed(f"a Ray task failed: {str(error).strip().splitlines()[-1]}") from None
