"""The nose-poke curriculum as an RLlib algorithm."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import tree
from ray.rllib.algorithms.ppo import PPO
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch
from ray.rllib.utils.metrics import LEARNER_RESULTS

from coop_envs.compiled import Array
from coop_envs.files import write_tensors
from coop_envs.nose_poke.agent_file import save_agent
from coop_envs.nose_poke.network import Network, weight_shapes
from coop_envs.nose_poke.rollout import mean_scores
from coop_training.algorithm import TaskAlgorithm
from coop_training.nose_poke.curriculum import Lesson, lesson, stage_lengths
from coop_training.nose_poke.runner import Totals, sample_batched, sample_stock
from coop_training.sampling import Purpose, stream

Weights = dict[str, dict[str, Array]]
STATS = (
    *("policy_loss", "vf_loss", "entropy", "kl", "kl_coeff", "recurrent_norm"),
    *("curiosity_bonus", "forward_loss", "inverse_loss"),
)


class NosePokePPO(TaskAlgorithm, PPO):
    @classmethod
    def get_default_config(cls) -> Any:
        from coop_training.nose_poke.config import NosePokeConfig

        return NosePokeConfig()

    def setup(self, config: Any) -> None:
        self.stage_weights: dict[str, Weights] = {}
        """The networks at the end of each finished stage."""
        self.best: dict[str, Any] = {"return": -np.inf}
        """With `restore_best`, the learner as it was at the first stage's best iteration."""
        super().setup(config)
        self.game = self.config.settings().game

    @property
    def progress(self) -> float:
        return len(self.history) / sum(stage_lengths(self.config).values())

    @property
    def at_milestone(self) -> bool:
        return lesson(self.config, len(self.history) - 1).ends_stage

    def training_step(self) -> None:
        now = lesson(self.config, len(self.history))
        data, totals = self._sample(now)
        scores = mean_scores(totals)
        keeps_best = self.config.restore_best and now.stage == "independent"
        if keeps_best and scores["return"] > self.best["return"]:
            self.best = {"return": scores["return"], "learner": self.learner_group.get_state()}
        results = self.learner_group.update(**data, timesteps={"iteration": now.iteration})
        self.metrics.aggregate(results, key=LEARNER_RESULTS)
        if keeps_best and now.ends_stage:
            self.learner_group.set_state(self.best.pop("learner"))
        if now.ends_stage:
            self.stage_weights[now.stage] = copy.deepcopy(self.learner_group.get_weights())
        self.share_weights()
        env_steps = totals["return"].shape[0] * self.game.max_cycles
        row = {
            "iteration": now.iteration + 1,
            "stage": now.stage,
            "env_steps": env_steps + (self.history[-1]["env_steps"] if self.history else 0),
            **scores,
            **{
                f"agent_{seat}/return": float(mean) for seat, mean in enumerate(totals["return"].mean(axis=0))
            },
            "lr": now.lr,
        }
        for name in self.config.policies:
            stats = {stat: float(value.peek()) for stat, value in results[0].get(name, {}).items()}
            row |= {f"{name}/{stat}": stats[stat] for stat in STATS if not np.isnan(stats.get(stat, np.nan))}
        self.history.append(row)

    def _sample(self, now: Lesson) -> tuple[dict[str, Any], Totals]:
        """The learner's data, as an argument of its `update`, and the episodes' totals."""
        seed, names, batched = self.config.seed, list(self.config.policies), self.config.runner == "batched"
        seating = np.tile([0, 1], (self.config.total_train_batch_size // self.game.max_cycles, 1))
        shares = np.array_split(seating, max(self.config.num_env_runners, 1))

        def job(runner: Any) -> tuple[Any, Totals]:
            index = max((runner.worker_index or 0) - 1, 0)
            rng = stream(seed, Purpose.SAMPLING, now.iteration, index)
            if batched:
                return sample_batched(runner, now.condition, names, shares[index], rng)
            return sample_stock(runner, now.condition, len(shares[index]), rng)

        parts, part_totals = zip(*self.on_runners(job), strict=True)
        totals = _joined(part_totals)
        if not batched:
            return {"episodes": [episode for part in parts for episode in part]}, totals
        by_module = {name: _joined([part[name] for part in parts if name in part]) for name in names}
        batches = {name: SampleBatch(columns) for name, columns in by_module.items()}
        return {"batch": MultiAgentBatch(batches, len(seating) * self.game.max_cycles)}, totals

    def export_agents(self, folder: Path) -> None:
        present = lesson(self.config, max(len(self.history) - 1, 0)).stage
        stages = {
            folder / stage: weights for stage, weights in self.stage_weights.items() if stage != present
        }
        names = weight_shapes(0, 0).keys()
        for place, weights in {**stages, folder: self.learner_group.get_weights()}.items():
            for name, tensors in weights.items():
                path = place / f"{name}.safetensors"
                if tensors.keys() == names:
                    save_agent(Network(tensors, self.game.rows, self.game.columns), path)
                else:  # a user's own module: its tensors, for its own code to load
                    write_tensors(path, tensors, {})

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        own = {"stage_weights": dict(self.stage_weights), "best": dict(self.best)}
        return {**super().get_state(*args, **kwargs), **own}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self.stage_weights = dict(state.get("stage_weights", self.stage_weights))
        self.best = dict(state.get("best", self.best))


def _joined(parts: Any) -> Any:
    return parts[0] if len(parts) == 1 else tree.map_structure(lambda *arrays: np.concatenate(arrays), *parts)
