import functools
import json

from tests.benchmarks.measure import command, row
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
    return text, "37 and 0.9", min(returns) >= 37 and min(ratios) >= 0.9


def default_run(scratch):
    one, folders = unit(), [scratch / str(seed) for seed in range(5)]
    runs = [command("train", "nose-poke", "--out", folder, "--seed", folder.name) for folder in folders]
    times, memory = [time / one for time, _ in runs], max(peak for _, peak in runs)
    row("Default run, seeds 0 to 4", f"{min(times):.2f} to {max(times):.2f} units", "4", max(times) <= 4)
    row("Its scores", *scores(folders))
    row("Its memory", f"{memory:.2f} GB", "3", memory < 3)


def without_bfloat16(scratch):
    time, _ = command("train", "nose-poke", "--out", scratch / "run", "--set", "precision=float32")
    row("Default run in float32, seed 0", f"{time / unit():.2f} units")
    row("Its scores", *scores([scratch / "run"]))


def paper_iteration(scratch):
    cost = iteration_seconds("coop_training.nose_poke_config('paper')") / unit()
    row("An iteration of recipe `paper`", f"{cost:.2f} units", "1/3", cost <= 1 / 3)


def ten_seeds(scratch):
    time, _ = command("train", "nose-poke", "--out", scratch / "run", "--seeds", 10)
    row("Ten seeds in one command", f"{time / unit():.1f} units", "25", time / unit() <= 25)
    row("Their scores", *scores((scratch / "run").glob("seed_*")))


BENCHMARKS = [default_run, without_bfloat16, paper_iteration, ten_seeds]
