"""The batched Coin Game against JaxMARL's, in steps per CPU second on one core.

JaxMARL runs in a virtualenv of its own, outside the project:

    python -m venv ~/jaxmarl-venv
    ~/jaxmarl-venv/bin/pip install jaxmarl==0.2.0
    JAXMARL_PYTHON=~/jaxmarl-venv/bin/python python -m tests.benchmarks dilemmas

Each side runs this file as a script, so its top imports nothing but the standard library. Both start new episodes,
take random actions that were drawn beforehand, and return every observation. Compiling is not timed.
"""

import json
import os
import sys
import time

EPISODES = 1024
STEPS = 16
BATCHES = 50
REPEATS = 7


def steps_per_second(play_batch):
    """The best of several timings. CPU time counts all the process's threads."""
    play_batch(0)
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        for seed in range(BATCHES):
            play_batch(seed)
        times.append(time.process_time() - start)
    return BATCHES * STEPS * EPISODES / min(times)


def time_ours():
    import numpy as np

    from coop_envs.coin_game import CoinBatch, Game

    game = Game(max_cycles=STEPS)
    actions = np.random.default_rng(0).integers(4, size=(STEPS, EPISODES, 2))

    def play_batch(seed):
        batch = CoinBatch(game, EPISODES, seed)
        for chosen in actions:
            batch.step(chosen)

    return {"Coin Game, through `step`": steps_per_second(play_batch)}


def time_jaxmarl():
    from importlib.metadata import version

    import jax
    from jaxmarl.environments.coin_game.coin_game import CoinGame

    env = CoinGame(num_inner_steps=STEPS, num_outer_steps=1)  # its step starts new episodes by itself
    keys = jax.random.split(jax.random.PRNGKey(0), (STEPS, EPISODES))
    drawn = jax.random.randint(jax.random.PRNGKey(1), (2, STEPS, EPISODES), 0, 5)
    inputs = (keys, dict(zip(env.agents, drawn, strict=True)))
    step_inputs = [jax.tree.map(lambda part, step=step: part[step], inputs) for step in range(STEPS)]
    _, start = jax.vmap(env.reset)(keys[0])

    @jax.jit
    def step(state, given):
        observations, state, rewards, *_ = jax.vmap(env.step)(given[0], state, given[1])
        return state, (observations, rewards)

    def in_a_loop(seed):
        state = start
        for given in step_inputs:
            state, brought = step(state, given)
        jax.block_until_ready(brought)

    scan = jax.jit(lambda state, given: jax.lax.scan(step, state, given))

    def in_a_scan(seed):
        jax.block_until_ready(scan(start, inputs))

    name = f"JaxMARL {version('jaxmarl')}'s, with JAX {jax.__version__}"
    return {
        f"{name}, one compiled step at a time": steps_per_second(in_a_loop),
        f"{name}, in one compiled scan": steps_per_second(in_a_scan),
    }


def coin_game_steps(scratch):
    from tests.benchmarks.measure import printed_json, row

    ours = printed_json(sys.executable, __file__, "ours")
    interpreter = os.environ.get("JAXMARL_PYTHON")
    theirs = printed_json(interpreter, __file__, "jaxmarl") if interpreter else {}
    for name, speed in (ours | theirs).items():
        row(name, f"{speed / 1e6:.2f} million steps per CPU second")
    name = f"Coin Game against JaxMARL's faster form, at {EPISODES:,} episodes"
    if theirs:
        times = max(ours.values()) / max(theirs.values())
        row(name, f"{times:.1f} times", "5", times >= 5)
    else:
        row(name, "not measured: set JAXMARL_PYTHON, as tests/benchmarks/dilemmas.py says", "5")


BENCHMARKS = [coin_game_steps]

if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before any library starts its threads
    print(json.dumps({"ours": time_ours, "jaxmarl": time_jaxmarl}[sys.argv[1]]()))
