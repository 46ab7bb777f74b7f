"""Tournaments, evolutionary dynamics and graph files, on large inputs. Commands are timed with their start."""

import networkx
import numpy as np

from coop_analysis import stationary_distribution
from tests.benchmarks.measure import command, cpu_seconds, row

POLICIES = """import numpy as np
from coop_envs.matrix_game import MemoryOne
for index, chances in enumerate(np.random.default_rng(0).random((60, 5)).tolist()):
    globals()[f"p{index}"] = MemoryOne(**dict(zip(("first", "cc", "cd", "dc", "dd"), chances)))
"""


def _timed(name, *arguments):
    seconds, memory = command(*arguments)
    row(name, f"{seconds:.1f} s, {memory:.2f} GB")


def tournaments(scratch):
    (scratch / "policies.py").write_text(POLICIES)
    for count, population in ((20, 100), (60, 100), (3, 100_000)):
        policies = [f"p{index}={scratch / 'policies.py'}:p{index}" for index in range(count)]
        _timed(
            f"A tournament of {count} memory-one policies, in a population of {population:,}",
            *("tournament", "matrix-game", *policies, "--population", population),
            *("--out", scratch / f"of_{count}"),
        )


def schelling_diagram(scratch):
    _timed(
        "A tournament of Cleanup's helper and free rider, in 12 seats",
        *("tournament", "cleanup", "helper", "free_rider", "--set", "agents=12", "--out", scratch / "out"),
    )


def stationary(_):
    payoffs = np.random.default_rng(0).normal(size=(40, 40))
    seconds = cpu_seconds(lambda: stationary_distribution(payoffs, population=100_000))
    row("`stationary_distribution` of 40 strategies, in a population of 100,000", f"{seconds:.1f} s")


def graph_file(scratch):
    networkx.write_edgelist(
        networkx.barabasi_albert_graph(50_000, 3, seed=0), scratch / "graph.txt", data=False
    )
    game = ("--set", f"graph={scratch / 'graph.txt'}", "--set", "rules=fermi")
    _timed(
        "200 fixation trials on a file's scale-free graph of 50,000 nodes",
        *("fixation", *game, "--mutant", "defect", "--trials", 200, "--set", "updating=asynchronous"),
        *("--out", scratch / "fixation"),
    )
    _timed(
        "A sweep of 48 runs of 10 steps on that graph, with one worker",
        *("sweep", "lattice-pd", *game, "--grid", "b=0:0.4:24", "--seeds", 2, "--set", "steps=10"),
        *("--workers", 1, "--out", scratch / "sweep"),
    )


def exploit(scratch):
    _timed(
        "`coop exploit` of the matrix game's cooperator",
        *("exploit", "cooperator", "--task", "matrix-game", "--out", scratch / "out"),
    )


BENCHMARKS = [tournaments, schelling_diagram, stationary, graph_file, exploit]
