"""What the tasks' RLlib learners share."""

from typing import Any

from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.utils.metrics import WEIGHTS_SEQ_NO

from coop_envs.core.errors import InputError
from coop_training.base.config import TaskConfig
from coop_training.base.pickling import with_public_paths


class TaskLearner(TorchLearner):
    def build(self) -> None:
        if not isinstance(self.config, TaskConfig):
            raise InputError("this config needs its own algorithm: write Tuner(config.algo_class, ...)")
        super().build()

    def save_to_path(self, *args: Any, **kwargs: Any) -> str:
        with with_public_paths():  # a remote learner writes its files in its own process
            return str(super().save_to_path(*args, **kwargs))

    def set_state(self, state: dict[str, Any]) -> None:
        # Learners and runners ignore weights whose number is not higher than their own, which would
        # undo the restoring of an older state. So restored weights count as the newest.
        newest = max(self._weights_seq_no, state.get(WEIGHTS_SEQ_NO, 0)) + 1
        super().set_state({**state, WEIGHTS_SEQ_NO: newest})
