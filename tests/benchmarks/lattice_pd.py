import sys

from coop_envs.lattice_pd import simulate
from tests.benchmarks.measure import command, process, ratio, row, seconds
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


def against_numpy(scratch):
    for mixing in ("structural", "probabilistic", "adaptive"):
        simulate(1, mixing=mixing)
        times, ours = ratio(lambda m=mixing: vectorised(500, m), lambda m=mixing: simulate(20_000, mixing=m))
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


BENCHMARKS = [against_numpy, under_rllib, two_workers, scaling]
