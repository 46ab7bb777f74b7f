"""What the methods that promote cooperation cost."""

from functools import partial

import numpy as np

from coop_envs.core.files import read_json
from coop_envs.learning.method import Batch
from coop_envs.learning.plan import Plan
from coop_envs.learning.run_methods import RunMethods
from coop_envs.running.recipes import resolve
from tests.benchmarks.measure import command, row, seconds
from tests.benchmarks.nose_poke import iteration_seconds

SOCIAL_REWARDS = ({"reward_sharing": 0.5}, {"envy": 1, "guilt": 1}, {"svo_weight": 1})


def social_rewards(scratch):
    """The hook is timed by itself, since its cost is less than the noise in an iteration's."""
    for task in ("matrix-game", "coin-game", "nose-poke"):
        costs = []
        for settings in SOCIAL_REWARDS:
            plan = Plan(*resolve(task, settings))
            rewards = np.random.default_rng(0).normal(size=(plan.game.max_cycles, plan.episodes, 2))
            hook = partial(RunMethods(plan.training).rewards, Batch.of(rewards.swapaxes(0, 1)))
            costs.append(np.median([seconds(hook) for _ in range(25)]))
        share = max(costs) / iteration_seconds(f"coop_training.task_config({task!r}, curiosity_weight=0), 15")
        row(f"The dearest social reward in {task}", f"{share:.1%} of an iteration", "5%", share <= 0.05)


def alignment(scratch):
    for task, limit in (("matrix-game", 60), ("coin-game", 300)):
        time, _ = command("train", task, "--recipe", "alignment", "--out", scratch / task)
        row(f"Recipe `alignment` in {task}", f"{time:.0f} s", f"{limit} s", time <= limit)


def coin_game_training(scratch):
    """With the batch and the width of JaxMARL's recurrent IPPO, as the manual gives them."""
    settings = {"share_parameters": True, "max_cycles": 50, "max_seq_len": 50, "num_epochs": 2}
    settings |= {"train_batch_size": 6400, "minibatch_size": 3200}
    config = f"coop_training.task_config('coin-game', **{settings}).resources(num_cpus_for_main_process=1)"
    speed = 6400 / iteration_seconds(f"{config}, 60")
    row("PPO on the Coin Game with a shared GRU, on one core", f"{speed:,.0f} steps a second")


def population_games(scratch):
    for task in ("lattice-pd", "group-pd"):
        time, _ = command("train", task, "--recipe", "ppo", "--out", scratch / task)
        summary = read_json(scratch / task / "summary.json")
        row(f"Recipe `ppo` in {task}", f"{time:.0f} s, to a return of {summary['return']:,.0f}")


BENCHMARKS = [social_rewards, alignment, coin_game_training, population_games]
