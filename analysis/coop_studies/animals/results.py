"""One session's results as data. Nothing here draws or writes, so a cohort can pool many of them."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from coop_studies.animals.behaviour.pose_results import PoseResults
from coop_studies.animals.loading.experiment import Experiment
from coop_studies.animals.neural.responses import SignalResults

Progress = Callable[[str], contextlib.AbstractContextManager[Callable[[float], None]]]
"""Takes a description, and yields a function that takes the share of that work which is done."""


@dataclass(frozen=True)
class SessionResults:
    experiment: Experiment
    pose: PoseResults | None
    signals: dict[str, SignalResults]

    @property
    def summary(self) -> dict[str, Any]:
        """The results as the plain numbers and text that `summary.json` holds."""
        experiment = self.experiment
        summary: dict[str, Any] = {"notes": experiment.notes, "simulated": experiment.description.simulated}
        if experiment.missing:
            summary["missing"] = experiment.missing
        if self.pose:
            summary["pose"] = self.pose.summary
        if self.signals:
            summary["signals"] = {name: signal.summary for name, signal in self.signals.items()}
        return summary

    @property
    def cell_table(self) -> pd.DataFrame:
        """One row for each signal, test and cell. The value is an auROC, or a correlation for a distance."""
        rows = [(name, *row) for name, signal in self.signals.items() for row in signal.cell_rows]
        return pd.DataFrame(rows, columns=["signal", "cell", "test", "value", "sign", "cluster"])


def analyze_session(
    experiment: Experiment, seed: int = 0, progress: Progress | None = None
) -> SessionResults:
    """Runs every analysis of poses and signals that the session's data allow. `progress` shows the decoding's."""
    pose = PoseResults(experiment, experiment.behaviour, seed) if experiment.behaviour else None
    signals = {}
    for name, signal in experiment.signals.items():
        bar = progress(f"Decoding {name}") if progress and signal.decode else contextlib.nullcontext(None)
        with bar as show:
            signals[name] = SignalResults(experiment, signal, seed, show)
        experiment.notes += signals[name].notes(name)
    return SessionResults(experiment, pose, signals)
