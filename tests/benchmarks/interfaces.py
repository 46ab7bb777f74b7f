import subprocess
import sys

import numpy as np
import pettingzoo
from mpe2 import simple_spread_v4

from coop_envs.nose_poke import Game, NosePokeBatch
from tests.benchmarks.measure import ratio, row
from tests.helpers import COOP

STEPS = 200


def stepping(env, steps):
    """A job that plays whole episodes, resets included, with actions that were drawn beforehand."""
    actions = [
        dict(zip(env.possible_agents, own, strict=False))
        for own in np.random.default_rng(0).integers(5, size=(steps, 3)).tolist()
    ]

    def job():
        env.reset(seed=0)
        for chosen in actions:
            env.step(chosen)
            if not env.agents:
                env.reset()

    return job


def against_simple_spread(scratch):
    spread, actions = (
        stepping(simple_spread_v4.parallel_env(max_cycles=STEPS), 10 * STEPS),
        np.random.default_rng(0).integers(5, size=(STEPS, 1024, 2)),
    )

    def batched():
        batch = NosePokeBatch(Game(), 1024, seed=0)
        for chosen in actions:
            batch.step(chosen)

    times, ours = ratio(spread, stepping(pettingzoo.make("parallel", "coop/NosePoke-v0"), 100 * STEPS))
    value = f"{10 * times:.0f} times ({100 * STEPS / ours:,.0f} steps a second)"
    row("The PettingZoo environment against `simple_spread`", value, "20", 10 * times >= 20)
    times, ours = ratio(spread, batched)
    value = f"{102.4 * times:,.0f} times ({1024 * STEPS / ours:.1e} steps a second)"
    row("`NosePokeBatch` at 1,024 episodes against it", value, "2,000", 102.4 * times >= 2000)


def start_up(scratch):
    def running(*command):
        return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    plain = running(sys.executable, "-c", "import pettingzoo")
    times, base = ratio(running(sys.executable, "-c", "import coop_envs"), plain)
    row(
        "`import coop_envs`, beyond `import pettingzoo`",
        f"{(times - 1) * base:.2f} s",
        "0.2 s",
        (times - 1) * base <= 0.2,
    )
    _, time = ratio(plain, running(*COOP, "--help"))
    row("`coop --help`", f"{time:.2f} s", "1 s", time < 1)


BENCHMARKS = [against_simple_spread, start_up]
