import contextlib
import io
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

from coop_envs.agents.coding import Inputs, Outputs
from coop_envs.agents.network import Network, weight_shapes
from coop_envs.tasks.registry import TASKS, built_in_tasks
from coop_studies import cli

BUILT_IN = {name: TASKS[name] for name in built_in_tasks()}
DATA = Path(__file__).parent / "data"
COOP = [sys.executable, "-m", "coop_studies"]

TINY_NOSE_POKE = {
    "hidden_size": 16,
    "max_cycles": 25,
    "train_batch_size": 100,
    "minibatch_size": 50,
    "curiosity_batch_size": 50,
    "independent_iterations": 2,
    "cooperative_iterations": 2,
}
TINY_DILEMMA = {"hidden_size": 8, "train_batch_size": 64, "minibatch_size": 32, "iterations": 2}
TINY_ORCHARD = {**TINY_DILEMMA, "max_cycles": 16}
TINY = {
    "nose-poke": TINY_NOSE_POKE,
    "lattice-pd": {"steps": 300, "size": 5},
    "group-pd": {"steps": 60, "agents": 6, "group_size": 3, "games": 5},
    "matrix-game": TINY_DILEMMA,
    "coin-game": TINY_DILEMMA,
    "harvest": TINY_ORCHARD,
    "cleanup": TINY_ORCHARD | {"easy_iterations": 1},
}


def sets(settings):
    return [part for name, value in settings.items() for part in ("--set", f"{name}={value}")]


def coop(*arguments):
    """Runs the command in this process. If it needs Ray, use the fixture `ray_started` or `coop_process`."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["coop", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as stop:
            status = stop.code or 0
    return SimpleNamespace(returncode=status, stdout=out.getvalue(), stderr=err.getvalue())


def coop_process(*arguments, **options):
    return subprocess.run(
        [*COOP, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )


def python(code, interpreter=sys.executable, **options):
    done = subprocess.run([interpreter, "-c", code], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def without(*packages):
    """Code after which these packages cannot be imported."""
    return f"""import sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in {packages!r} else find(name, *rest)
"""


def assert_refused(done, *causes):
    assert done.returncode == 2, done.stderr
    assert len(done.stderr.strip().splitlines()) <= 2, done.stderr
    for cause in causes:
        assert cause in done.stderr


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def job_results(out):
    """The contents of a folder's finished jobs, whatever their names."""
    return sorted(snapshot(out / "jobs").values())


def nose_poke_network(weights, **notes):
    return Network(weights, Inputs(60), Outputs(5), {"rows": "8", "columns": "4", **notes})


def random_network(seed=0, units=16, kind="rnn"):
    rng = np.random.default_rng(seed)
    shapes = weight_shapes(kind, Inputs(60), units, Outputs(5))
    return nose_poke_network(
        {name: rng.normal(0, 0.25, shape) for name, shape in shapes.items()}, network=kind
    )
