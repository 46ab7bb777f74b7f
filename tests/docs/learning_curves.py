"""Draws the manual's figure of nose-poke's recipes: `python -m tests.docs.learning_curves LABEL=RUN...`."""

import sys
from pathlib import Path

import pandas as pd

from coop_studies.reporting.plots import COLOURS, panels

IMAGE = Path(__file__).parents[2] / "docs/images/nose-poke-recipes.png"
MEASURES = {"return": "Return", "correct_ratio": "Correct ratio", "poked": "Pokes per agent"}
POINTS = 200


def draw(runs):
    """A row for each run. A long run's iterations are averaged in blocks."""
    figure, axes = panels(len(runs), len(MEASURES), height=1.9)
    for row, (label, folder) in enumerate(runs.items()):
        metrics = pd.read_csv(Path(folder) / "metrics.csv")
        first_stage = metrics["env_steps"][metrics["stage"] == "independent"].max() / 1e6
        blocks = metrics.groupby(metrics.index // max(len(metrics) // POINTS, 1)).mean(numeric_only=True)
        for column, (name, measure) in enumerate(MEASURES.items()):
            ax = axes[row * len(MEASURES) + column]
            ax.plot(blocks["env_steps"] / 1e6, blocks[name], color=COLOURS[row])
            ax.axvspan(0, first_stage, color="grey", alpha=0.12, linewidth=0)
            ax.set(xlabel="Million steps", ylabel=measure, title=label if column == 1 else "")
            ax.sharey(axes[column])
    figure.savefig(IMAGE, dpi=110)


if __name__ == "__main__":
    draw(dict(argument.rsplit("=", 1) for argument in sys.argv[1:]))
