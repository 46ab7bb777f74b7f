import functools
import json
import subprocess
import sys

import numpy as np
from sklearn.cross_decomposition import PLSRegression

from coop_analysis import unique_variance
from coop_envs.nose_poke import Game, cross_play, load_agents, record
from coop_studies.papers.jiang.pairs import study_pair
from tests.analysis.synthetic import shifted
from tests.benchmarks.measure import command, ratio, row, seconds
from tests.helpers import python


def iteration_seconds(config):
    """In a process of its own, so that its Ray is gone before the next measurement."""
    return float(
        python(f"from tests.benchmarks.unit import *; print(iteration_seconds({config}))").split()[-1]
    )


@functools.cache
def unit():
    value = iteration_seconds("stock_config()")
    row("The unit: one iteration of stock RLlib", f"{value:.1f} s")
    return value


def scores(folders):
    summaries = [json.loads((folder / "summary.json").read_text()) for folder in folders]
    returns, ratios = ([summary[name] for summary in summaries] for name in ("return", "correct_ratio"))
    text = f"return {min(returns):.1f} to {max(returns):.1f}, ratio {min(ratios):.3f} to {max(ratios):.3f}"
    return text, "38 and 0.94", min(returns) >= 38 and min(ratios) >= 0.94


def default_run(scratch):
    one, folders = unit(), [scratch / str(seed) for seed in range(5)]
    runs = [command("train", "nose-poke", "--out", folder, "--seed", folder.name) for folder in folders]
    times, memory = [time / one for time, _ in runs], max(peak for _, peak in runs)
    row("Default run, seeds 0 to 4", f"{min(times):.2f} to {max(times):.2f} units", "2", max(times) <= 2)
    row("Its scores", *scores(folders))
    row("Its memory", f"{memory:.2f} GB", "3", memory < 3)


def tiny_run(scratch):
    time, _ = command("train", "matrix-game", "--set", "iterations=1", "--out", scratch / "run")
    row("A run of one iteration", f"{time / unit():.2f} units", "0.5", time / unit() <= 0.5)


def beside_busy_processes(scratch):
    quiet, _ = command("train", "nose-poke", "--out", scratch / "quiet")
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        shared, _ = command("train", "nose-poke", "--out", scratch / "shared")
    finally:
        for process in busy:
            process.kill()
            process.wait()
    value = f"{shared / quiet:.2f} times the time ({shared:.0f} s against {quiet:.0f} s)"
    row("Default run beside two busy processes", value, "3", shared / quiet <= 3)


def paper_iteration(scratch):
    cost = iteration_seconds("coop_training.nose_poke_config('paper')") / unit()
    row("An iteration of recipe `paper`", f"{cost:.2f} units", "0.12", cost <= 0.12)


def ten_seeds(scratch):
    time, _ = command("train", "nose-poke", "--out", scratch / "run", "--seeds", 10)
    row("Ten seeds in one command", f"{time / unit():.1f} units", "10", time / unit() <= 10)
    row("Their scores", *scores((scratch / "run").glob("seed_*")))


def fast_iteration(**settings):
    return iteration_seconds(f"coop_training.nose_poke_config(curiosity_weight=0, **{settings}), 9")


def scaling(scratch):
    usual = fast_iteration()
    cost = fast_iteration(pairs=8, independent_iterations=0, cooperative_iterations=0) / 8 / usual
    row("A step in a pool of eight pairs", f"{cost:.2f} times a pair's step", "1.5", cost <= 1.5)
    for name, settings in {"batch": {}, "batch and episode": {"max_cycles": 2000}}.items():
        cost = fast_iteration(train_batch_size=48_000, **settings) / usual
        row(f"An iteration with ten times the {name}", f"{cost:.1f} times the time", "12", cost <= 12)
    ten_times = ("train_batch_size=48000", "independent_iterations=2", "cooperative_iterations=2")
    _, memory = command("train", "nose-poke", "--out", scratch / "run", *(f"--set={s}" for s in ten_times))
    row("Memory with ten times the batch", f"{memory:.2f} GB")


def cross_play_matrix(scratch):
    agents = [agent for pair in range(5) for agent in load_agents(f"pair_{pair}")]
    cross_play(agents[:1])
    row(
        "A 10x10 cross-play matrix, ten 500-step episodes a cell",
        f"{seconds(lambda: cross_play(agents)):.1f} s",
    )


def analyses(scratch):
    agents = load_agents("pair_0")
    recording = record(agents)
    time = seconds(lambda: study_pair(agents, Game(), seed=0))
    row("All analyses of one pair, with the ablation curves", f"{time:.1f} s", "30 s", time < 30)
    activity, position = (
        recording.flat("activity")[:, 0].astype(float),
        recording.flat("position").astype(float),
    )
    groups, shifts = {"self": position[:, 0], "partner": position[:, 1]}, np.full(10, 77)

    def refit():
        x = np.hstack([shifted(groups["self"], recording.bounds, shifts), groups["partner"]])
        return PLSRegression(4, scale=False).fit(x, activity).predict(x)

    times = (
        300
        * ratio(
            lambda: [refit() for _ in range(10)], lambda: unique_variance(activity, groups, recording.bounds)
        )[0]
    )
    row("Unique variance against 3,000 PLS refits (ten are timed)", f"{times:.0f} times", "50", times >= 50)


BENCHMARKS = [
    default_run,
    tiny_run,
    beside_busy_processes,
    paper_iteration,
    ten_seeds,
    scaling,
    cross_play_matrix,
    analyses,
]
