"""What the tasks' RLlib algorithms share: a known end, a history, and plain files in every checkpoint."""

import contextlib
import csv
import functools
import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core import COMPONENT_LEARNER, COMPONENT_RL_MODULE
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS
from ray.tune import Trainable

from coop_envs.core.files import write_atomically
from coop_envs.user_code.failures import naming_user_code
from coop_training.base.pickling import with_public_paths
from coop_training.base.sampling import one_core_per_product
from coop_training.runtime.cluster import start_ray

Result = TypeVar("Result")


class TaskAlgorithm(Algorithm):
    """An RLlib algorithm that adds a row of metrics to `history` in each iteration, and puts that row in its result."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        start_ray()  # or RLlib would, with Ray's outward defaults
        self.history: list[dict[str, Any]] = []
        self.notes: dict[str, str] = {}
        """Text that goes into the metadata of the agent files."""
        super().__init__(*args, **kwargs)

    @property
    def progress(self) -> float:
        """The share of the run that is done."""
        raise NotImplementedError

    @property
    def at_milestone(self) -> bool:
        """Whether the last iteration ended a stage."""
        return False

    def forget(self) -> None:
        """Frees what grows with the run's length, once it is exported. Nothing can be trained or saved after."""

    def export_agents(self, folder: Path) -> None:
        raise NotImplementedError

    def export(self, folder: Path) -> None:
        """Writes `metrics.csv` and the agent files."""
        table = io.StringIO()
        columns = {name: None for row in self.history for name in row}
        writer = csv.DictWriter(table, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.history)
        write_atomically(folder / "metrics.csv", table.getvalue())
        self.export_agents(folder / "agents")

    def _setup_logdir(self) -> None:
        if self._storage:
            super()._setup_logdir()
        else:  # outside Tune nothing is logged, so leave no empty folder in the user's home
            self._logdir = tempfile.gettempdir()

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        # RLlib's own would copy the whole frozen config at every iteration.
        return {**Trainable.get_auto_filled_metrics(self, *args, **kwargs), "config": self._config_as_dict}

    @functools.cached_property
    def _config_as_dict(self) -> dict[str, Any]:
        return dict(self.config.to_dict())

    def step(self) -> dict[str, Any]:
        return {**super().step(), **self.history[-1], "done": self.progress >= 1}

    def on_runners(self, job: Callable[[Any], Result]) -> list[Result]:
        """Runs a sampling job on each remote runner, or else on the local one, and logs their metrics."""
        remote = self.config.num_env_runners

        def run(runner: Any) -> tuple[Result, Any]:
            with naming_user_code() if remote else contextlib.nullcontext():
                return job(runner), runner.get_metrics()

        results = self.env_runner_group.foreach_env_runner(run, local_env_runner=not remote)
        if len(results) != max(remote, 1):
            raise RuntimeError(f"only {len(results)} of {remote} env runners answered")
        self.metrics.aggregate([metrics for _, metrics in results], key=ENV_RUNNER_RESULTS)
        return [result for result, _ in results]

    def share_weights(self) -> None:
        with one_core_per_product():  # waking torch's threads takes longer than the copy
            if self.config.num_env_runners:
                self.env_runner_group.sync_weights(
                    from_worker_or_learner_group=self.learner_group, inference_only=True
                )
            else:  # RLlib would pass them through Ray's object store
                modules = f"{COMPONENT_LEARNER}/{COMPONENT_RL_MODULE}"
                state = self.learner_group.get_state(components=modules, inference_only=True)
                self.env_runner.set_state(state[COMPONENT_LEARNER])

    def save_to_path(self, *args: Any, **kwargs: Any) -> str:
        """Writes RLlib's checkpoint, with the metrics and the agent files beside it."""
        with with_public_paths():
            path = str(super().save_to_path(*args, **kwargs))
        if "://" not in path:
            self.export(Path(path))
        return path

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {**super().get_state(*args, **kwargs), "history": list(self.history)}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self.history = list(state.get("history", self.history))
