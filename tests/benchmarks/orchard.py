"""Harvest and Cleanup: their steps against SocialJax's, their default runs, and the speed of their training.

Set SOCIALJAX_PYTHON to the python of a virtualenv that can import SocialJax (commit 9df972d, with JAX 0.6.2).
SEEDS, such as `SEEDS="7 8 9"`, chooses the default runs' seeds.

Each timed side runs this file as a script, on its own cores, so its top imports nothing but the standard library.
"""

import hashlib
import json
import os
import statistics
import sys
import time
from functools import partial

TASKS = ("harvest", "cleanup")
SEATS = 7
OUR_BATCHES = (64, 256, 1024)
THEIR_BATCHES = (4, 16, 64, 256)
THEIR_TIMED_STEPS = 2048
"""SocialJax does the same work in every state, so a part of an episode shows its speed."""
REPEATS = 3


def steps_per_second(play, steps):
    """Returns the best speed in CPU time of a job that plays this many steps. It first compiles, untimed."""
    play()
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        play()
        times.append(time.process_time() - start)
    return steps / min(times)


def time_ours(name):
    """Returns the steps per second by batch size. It plays whole episodes of random actions, and writes all views."""
    import numpy as np

    from coop_envs.tasks.registry import find_task

    task = find_task(name)
    game = task.settings()

    def play(actions):
        batch = task.rules(game, actions.shape[1], 0)
        for chosen in actions:
            batch.step(chosen)
            batch.observe()

    speeds = {}
    for episodes in OUR_BATCHES:
        shape = (game.max_cycles, episodes, SEATS)
        actions = np.random.default_rng(0).integers(task.rules.spaces(game).action.n, size=shape)
        speeds[episodes] = steps_per_second(partial(play, actions), game.max_cycles * episodes)
    return speeds


def time_socialjax(name):
    """Returns the steps per second by batch size. It times `step_env`, since `step` also resets at every step."""
    import jax
    import socialjax

    env = socialjax.make({"harvest": "harvest_common_open", "cleanup": "clean_up"}[name], num_agents=SEATS)
    step = jax.jit(jax.vmap(env.step_env))

    def play(state, inputs):
        for keys, actions in inputs:
            views, state, rewards, *_ = step(keys, state, actions)
        jax.block_until_ready((views, rewards))

    speeds = {}
    for episodes in THEIR_BATCHES:
        shape = (THEIR_TIMED_STEPS // episodes, episodes)
        keys = jax.random.split(jax.random.PRNGKey(0), shape)
        actions = jax.random.randint(jax.random.PRNGKey(1), (*shape, SEATS), 0, env.num_actions)
        first_state = jax.jit(jax.vmap(lambda key: env.reset(key)[1]))(keys[0])
        inputs = list(zip(keys, actions, strict=True))
        speeds[episodes] = steps_per_second(partial(play, first_state, inputs), THEIR_TIMED_STEPS)
    return speeds


def time_training(name):
    """Trains the default recipe to its end. Its first tenth, in which the kernels load, is not timed."""
    import numpy as np
    import tree

    import coop_training

    algorithm = coop_training.task_config(name).build_algo()
    clocks = []
    while algorithm.progress < 1:
        steps = algorithm.train()["env_steps"]
        clocks.append((steps * SEATS, time.process_time(), time.perf_counter()))
    agent_steps, cpu, wall = np.subtract(clocks[-1], clocks[len(clocks) // 10])
    weights = b"".join(array.tobytes() for array in tree.flatten(algorithm.learner_group.get_weights()))
    algorithm.stop()
    return {"speed": agent_steps / cpu, "seconds": wall, "weights": hashlib.sha256(weights).hexdigest()}


def against_socialjax(scratch):
    from tests.benchmarks.measure import printed_json, row

    def best_speed(label, interpreter, side, name):
        speeds = printed_json(interpreter, __file__, side, name, "1")
        by_batch = ", ".join(f"{speed:.2e} at {episodes}" for episodes, speed in speeds.items())
        row(f"{label}, steps per CPU second by the number of episodes", by_batch)
        return max(speeds.values())

    for name in TASKS:
        ours = best_speed(f"Our {name}", sys.executable, "ours", name)
        label = f"Our {name} against SocialJax's, each at its best number of episodes"
        if interpreter := os.environ.get("SOCIALJAX_PYTHON"):
            times = ours / best_speed(f"SocialJax's {name}", interpreter, "socialjax", name)
            row(label, f"{times:.0f} times", "60", times >= 60)
        else:
            row(label, "not measured: set SOCIALJAX_PYTHON, as tests/benchmarks/orchard.py says", "60")


def default_runs(scratch, name, statistic, least_apples):
    """Times `coop train` from command to report for each seed, and holds a statistic of the apples to a target."""
    from tests.benchmarks.measure import command, row
    from tests.benchmarks.nose_poke import unit

    seeds = os.environ.get("SEEDS", "100 101 102 103 104").split()
    one_unit = unit()
    runs = [command("train", name, "--out", scratch / seed, "--seed", seed) for seed in seeds]
    seconds, peaks = zip(*runs, strict=True)
    fastest, slowest = min(seconds) / one_unit, max(seconds) / one_unit
    times = f"{fastest:.2f} to {slowest:.2f} units ({min(seconds):.0f} to {max(seconds):.0f} s)"
    row(f"Default run of {name}, seeds {', '.join(seeds)}", times, "5", slowest <= 5)
    row("Its memory", f"{max(peaks):.2f} GB", "2", max(peaks) < 2)
    apples = [json.loads((scratch / seed / "summary.json").read_text())["team_apples"] for seed in seeds]
    scores = f"{', '.join(f'{count:.0f}' for count in apples)}: {statistic.__name__} {statistic(apples):.0f}"
    row("The team's apples", scores, least_apples, statistic(apples) >= least_apples)


def harvest_runs(scratch):
    default_runs(scratch, "harvest", statistics.median, 450)


def cleanup_runs(scratch):
    default_runs(scratch, "cleanup", min, 2500)


def training_speed(scratch):
    from tests.benchmarks.measure import printed_json, row

    for name in TASKS:
        one, two = (printed_json(sys.executable, __file__, "training", name, cores) for cores in "12")
        speed = f"{one['speed']:,.0f} agent-steps per CPU second"
        row(f"Training {name} on one core", speed, "300,000", one["speed"] >= 3e5)
        times = one["seconds"] / two["seconds"]
        same = one["weights"] == two["weights"]
        value = f"{times:.2f} times as fast ({two['seconds']:.1f} s against {one['seconds']:.1f} s)"
        row("On two cores", value, "1.5", times >= 1.5)
        row("Its last weights on two cores", "identical" if same else "different", "identical", same)


BENCHMARKS = [against_socialjax, harvest_runs, cleanup_runs, training_speed]

if __name__ == "__main__":
    side, name, cores = sys.argv[1:]
    os.sched_setaffinity(
        0, sorted(os.sched_getaffinity(0))[: int(cores)]
    )  # before any library starts threads
    timers = {"ours": time_ours, "socialjax": time_socialjax, "training": time_training}
    print(json.dumps(timers[side](name)))
