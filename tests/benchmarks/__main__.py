"""`make bench`. Run it on a quiet machine. Names pick benchmarks: `nose-poke`, or `nose-poke.ten_seeds`."""

import importlib
import sys
import tempfile
from pathlib import Path

from coop_envs import TASKS

chosen = sys.argv[1:]
print("| Benchmark | Measured | Target | |\n|---|---|---|---|")
for task in TASKS.values():
    module = importlib.import_module(f"tests.benchmarks.{task.folder}")
    for benchmark in module.BENCHMARKS:
        if not chosen or {task.name, f"{task.name}.{benchmark.__name__}"} & set(chosen):
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
