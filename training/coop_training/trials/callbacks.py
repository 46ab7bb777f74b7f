"""Shows a user's Tune callbacks each run as an ordinary trial, with flat settings and a result for each iteration."""

import shutil
from collections.abc import Sequence
from functools import partialmethod
from pathlib import Path
from typing import Any

from ray import tune

from coop_envs.core.errors import UserCodeFailed
from coop_envs.user_code.failures import failure_text, is_stray_exit


class TrialView:
    """One of Tune's trials, with its run's settings as `config`, and a folder for loggers that outlasts Tune's."""

    def __init__(self, trial: Any, out: Path) -> None:
        run = trial.config["run"]
        self._trial = trial
        self._name: str = run.folder.relative_to(out.parent).as_posix()
        self.config = run.settings | {"task": run.task.name, "recipe": run.recipe, "seed": run.seed}
        self.evaluated_params = self.config
        self.last_result: dict[str, Any] = {}
        self.path = self.local_path = str(run.folder / "callbacks")
        shutil.rmtree(self.path, ignore_errors=True)  # a resumed run reports all its iterations again
        self.init_local_path()

    def init_local_path(self) -> None:
        Path(self.local_path).mkdir(exist_ok=True)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_trial"), name)

    def __repr__(self) -> str:
        return self._name


class Relay(tune.Callback):
    """Passes Tune's events on to the user's callbacks. The first that fails stops the work, and is kept in `error`."""

    def __init__(self, callbacks: Sequence[tune.Callback], out: Path) -> None:
        self.callbacks = callbacks
        self.out = out
        self.error: UserCodeFailed | None = None
        self._views: dict[str, TrialView] = {}

    def _view(self, trial: Any) -> TrialView:
        if trial.trial_id not in self._views:
            self._views[trial.trial_id] = TrialView(trial, self.out)
        return self._views[trial.trial_id]

    def _pass_on(self, event: str, **info: Any) -> None:
        if "trial" in info:
            info["trial"] = self._view(info["trial"])
        if "trials" in info:
            info["trials"] = list(map(self._view, info["trials"]))
        for callback in self.callbacks:
            try:
                getattr(callback, event)(**info)
            except (Exception, SystemExit) as error:
                if isinstance(error, SystemExit) and not is_stray_exit(error):
                    raise
                cause = f"the callback {type(callback).__name__} failed: {failure_text(error)}"
                self.error = self.error or UserCodeFailed(cause)
                raise self.error from error

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **info: Any) -> None:
        """Passes on one result for each of the iterations that this step of the trial held."""
        view, rows = self._view(trial), result["rows"]
        of_step = {name: value for name, value in result.items() if name not in ("rows", "progress")}
        for row in rows:
            view.last_result = {
                **of_step,
                **row,
                "config": view.config,
                "training_iteration": row["iteration"],
                "done": result["done"] and row is rows[-1],
            }
            event = {"iteration": iteration, "trials": trials, "trial": trial, "result": view.last_result}
            self._pass_on("on_trial_result", **event, **info)

    setup = partialmethod(_pass_on, "setup")
    on_step_begin = partialmethod(_pass_on, "on_step_begin")
    on_step_end = partialmethod(_pass_on, "on_step_end")
    on_trial_start = partialmethod(_pass_on, "on_trial_start")
    on_trial_complete = partialmethod(_pass_on, "on_trial_complete")
    on_trial_error = partialmethod(_pass_on, "on_trial_error")
    on_experiment_end = partialmethod(_pass_on, "on_experiment_end")

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return tune.Callback, ()  # Tune pickles its callbacks for a restore that we never use
