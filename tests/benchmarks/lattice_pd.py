import functools
import os
import subprocess
import sys

import gymnasium
import networkx as nx
import numpy as np

from coop_envs.lattice_pd import RULES, Rule, fixation, simulate
from tests.benchmarks.measure import command, cpu_ratio, cpu_seconds, process, row, seconds
from tests.envs.lattice_pd.test_own_rules import MY_Q
from tests.helpers import python
from tests.reference.lattice_pd import vectorised

UNDER_RLLIB = """
import time, coop_training
from coop_envs.lattice_pd import simulate
coop_training.start_ray()
algorithm = coop_training.lattice_pd_config(mixing="adaptive").build_algo()
plain, times = simulate(1, mixing="adaptive").population, [0, 0]
for _ in range(40):
    for index, job in enumerate([algorithm.train, lambda: plain.advance(algorithm.population.steps - plain.steps)]):
        start = time.perf_counter()
        job()
        times[index] += time.perf_counter() - start
print(times[1] / times[0])
"""

# The model of `against_egttools`, in EGTtools' own compiled loop. It prints CPU seconds and cooperation.
EGTTOOLS = """
import time, numpy as np, egttools
from egttools.numerical.structure import Network
around = lambda r, c: [(r + dr) % 100 * 100 + (c + dc) % 100 for dr, dc in ((-1, 0), (1, 0), (0, -1), (0, 1))]
game = egttools.games.NormalFormNetworkGame(1, np.array([[0, 1.02], [0, 1]]))
network = Network(2, 10.0, 0.0, {100 * r + c: around(r, c) for r, c in np.ndindex(100, 100)}, game, 100_000)
network.initialize()
start = time.process_time()
egttools.numerical.NetworkEvolver.evolve(2_000_000, network)
print(time.process_time() - start, np.mean(network.population_strategies()))
"""

# A defector invades 24 cooperators who all meet, in the donation game. It prints CPU seconds and the probability.
EGTTOOLS_FIXATION = """
import time, numpy as np, egttools
game = egttools.games.Matrix2PlayerGameHolder(2, np.array([[0.0, 3], [-1, 2]]))
process = egttools.numerical.PairwiseComparisonNumerical(25, game, 100_000)
start = time.process_time()
probability = process.estimate_fixation_probability(0, 1, 50_000, 1_000_000, 0.5)
print(time.process_time() - start, probability)
"""


def fixation_trials(scratch):
    torus = functools.partial(fixation, 200_000, size=5, updating="asynchronous")
    torus()
    row("A fixation trial of a cooperator, Fermi, side 5", f"{cpu_seconds(torus) / 0.2:.2f} microseconds")
    name = "Fixation trials of a defector, Fermi, complete graph of 25, against EGTtools"
    if "EGTTOOLS_PYTHON" not in os.environ:
        return row(name, "not run: set EGTTOOLS_PYTHON to the python of a virtualenv that has egttools")
    model = {"graph": nx.complete_graph(25), "table": "0 3/-1 2", "average_payoffs": True, "temperature": 2}
    ours = functools.partial(fixation, 50_000, mutant="defect", updating="asynchronous", **model)
    probability = ours().probability
    command_line = [os.environ["EGTTOOLS_PYTHON"], "-c", EGTTOOLS_FIXATION]
    printed = subprocess.check_output(command_line, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    their_time, their_probability = map(float, printed.split())
    times = f"{cpu_seconds(ours) / 0.05:.1f} and {their_time / 0.05:.1f} microseconds a trial"
    return row(name, f"{times}; probability {probability:.3f} and {their_probability:.3f}")


def against_egttools(scratch):
    name = "Asynchronous Fermi imitation, side 100, against EGTtools"
    if "EGTTOOLS_PYTHON" not in os.environ:
        return row(name, "not run: set EGTTOOLS_PYTHON to the python of a virtualenv that has egttools")
    ours = functools.partial(simulate, rules="fermi", updating="asynchronous", sucker=0, temptation=1.02)
    cooperation = ours(200).cooperation[-1]
    theirs, own = [], []
    for _ in range(3):
        printed = subprocess.check_output([os.environ["EGTTOOLS_PYTHON"], "-c", EGTTOOLS], text=True)
        theirs.append(list(map(float, printed.split())))
        own += [cpu_seconds(lambda: ours(200)) for _ in range(3)]
    time, their_cooperation = min(theirs)
    times = time / min(own)
    value = f"{times:.0f} times ({2e6 / min(own):.1e} and {2e6 / time:.1e} updates a second; "
    return row(name, f"{value}cooperation {cooperation:.2f} and {their_cooperation:.2f})", "50", times >= 50)


def own_rules(scratch):
    copies = {
        "q_learning, written plainly": ([MY_Q, "tit_for_tat"], ["q_learning", "tit_for_tat"]),
        "fermi": ([Rule(RULES["fermi"].choose)], ["fermi"]),
    }
    for name, rules in copies.items():
        # Cooperators must survive under Fermi imitation, or the built-in rule's run would stop early.
        model = {"mixing": "probabilistic"} if len(rules[0]) > 1 else {"sucker": 0, "temptation": 1.0}
        runs = [functools.partial(simulate, 2000, rules=own, **model) for own in rules]
        same = np.array_equal(*(run().cooperation for run in runs))
        times, _ = cpu_ratio(*runs)
        value = f"{times:.2f} times the time, {'identical' if same else 'DIFFERENT'} results"
        row(f"A user's copy of {name}", value, "1.5", times <= 1.5 and same)


def recording(scratch):
    for size in (10, 100):
        run = functools.partial(simulate, 5000, size=size)
        times, _ = cpu_ratio(functools.partial(run, record_every=1), run)
        row(
            f"record_every=1 at side {size}",
            f"{times:.2f} times the time",
            *(("2", times <= 2) * (size == 100)),
        )


def vector_environments(scratch):
    for name in ("LatticePD", "GroupPD"):
        for count in (1, 64, 1024):
            envs = gymnasium.make_vec(f"coop/{name}-v0", count)
            envs.reset(seed=0)
            actions = envs.action_space.sample()
            times = [cpu_seconds(lambda e=envs, a=actions: [e.step(a) for _ in range(501)]) for _ in range(3)]
            row(f"{name}, make_vec of {count}", f"{501 * count / min(times):,.0f} steps a second")


def against_numpy(scratch):
    for mixing in ("structural", "probabilistic", "adaptive"):
        simulate(1, mixing=mixing)
        times, ours = cpu_ratio(
            lambda m=mixing: vectorised(500, m), lambda m=mixing: simulate(20_000, mixing=m)
        )
        value = f"{40 * times:.0f} times ({2e8 / ours:.1e} updates a second)"
        row(f"Lattice, {mixing}, side 100, against NumPy", value, "30", 40 * times >= 30)


def under_rllib(scratch):
    kept = float(python(UNDER_RLLIB).split()[-1])
    row("Speed kept by RLlib's iterations", f"{kept:.0%}", "70%", kept >= 0.7)
    steps = 3_000_000
    whole, _ = command(
        "train", "lattice-pd", "--out", scratch / "run", "--set", "mixing=adaptive", "--set", f"steps={steps}"
    )
    kept = seconds(lambda: simulate(steps, mixing="adaptive")) / whole
    row("Speed kept by `coop train`, 3e6 steps, from command to report", f"{kept:.0%}", "70%", kept >= 0.7)


def two_workers(scratch):
    grid = ("--grid", "tft_share=0.2,0.4,0.6,0.8", "--seeds", 6, "--set", "mixing=probabilistic")
    one, two = (
        command("sweep", "lattice-pd", *grid, "--workers", n, "--out", scratch / str(n))[0] for n in (1, 2)
    )
    same = (scratch / "1" / "results.csv").read_bytes() == (scratch / "2" / "results.csv").read_bytes()
    value = f"{one / two:.2f} times, {'identical' if same else 'DIFFERENT'} results"
    row("A sweep of 24 runs, two workers against one", value, "1.7", one / two >= 1.7 and same)


def scaling(scratch):
    def cost(**settings):
        return process(
            [sys.executable, "-c", f"from coop_envs.lattice_pd import simulate; simulate(**{settings})"]
        )

    for size, steps in ((100, 100_000), (100, 1_000_000), (316, 10_000), (1000, 1000)):
        time, memory = cost(size=size, steps=steps, mixing="adaptive")
        row(f"Side {size}, {steps:,} steps", f"{time:.1f} s, {memory:.2f} GB", "1 GB", memory < 1)


BENCHMARKS = [
    against_egttools,
    fixation_trials,
    own_rules,
    recording,
    vector_environments,
    against_numpy,
    under_rllib,
    two_workers,
    scaling,
]
