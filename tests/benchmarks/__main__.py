"""`make bench`. Run it on a quiet machine. Names pick benchmarks: `nose_poke`, or `nose_poke.ten_seeds`."""

import importlib
import sys
import tempfile
from pathlib import Path

chosen = set(sys.argv[1:])
print("| Benchmark | Measured | Target | |\n|---|---|---|---|")
for name in (
    "nose_poke",
    "lattice_pd",
    "group_pd",
    "dilemmas",
    "orchard",
    "methods",
    "outside",
    "animals",
    "neural",
    "events",
    "interfaces",
    "jobs",
):
    if not chosen or name in {choice.split(".")[0] for choice in chosen}:
        for benchmark in importlib.import_module(f"tests.benchmarks.{name}").BENCHMARKS:
            if not chosen or {name, f"{name}.{benchmark.__name__}"} & chosen:
                with tempfile.TemporaryDirectory() as scratch:
                    benchmark(Path(scratch))
