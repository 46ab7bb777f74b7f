"""The short play of a user's game, by which `--resume` notices changes that no file's digest shows."""

import os
from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import coop_envs
import coop_studies
from coop_envs import InputError
from coop_envs.core.files import write_json
from coop_envs.running.recipes import resolve
from coop_envs.running.run import READS, Run
from coop_studies.store import folders
from coop_studies.work import trial_play
from coop_studies.work.training import ready_to_train
from tests.helpers import snapshot


class Settings(coop_envs.GameSettings):
    max_cycles: int = 3
    practice: bool = False


class Rules(coop_envs.BatchedGame):
    @staticmethod
    def spaces(game):
        return coop_envs.Spaces(2, Box(0, 9, (1,)), Discrete(2))

    def begin(self):
        pass

    def observe(self):
        return np.full((self.episodes, 2, 1), 1 + os.path.exists("brighter"), np.float32)  # noqa: PTH110

    def advance(self, actions):
        richer = self.game.practice and os.path.exists("richer")  # noqa: PTH110
        return coop_envs.Step(actions * (1.0 + richer))


STAGES = [coop_envs.Stage("practice", {"practice": True}), coop_envs.Stage("real")]
TASK = coop_envs.Task(name="lamps", settings=Settings, rules=Rules, stages=STAGES)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipe = TASK.recipe_name(None)
    planned = Run.of(TASK, recipe, resolve(TASK, {}, recipe), 0, tmp_path / "run")
    folders.record(planned.folder, planned.manifest())
    return planned


def store_play(run, numbers=None):
    (played,) = ready_to_train([run], None)
    stored = played.trial_play | {"numbers": played.trial_play["numbers"][:numbers]}
    write_json(run.folder / "checkpoint/iteration_000000001" / READS, stored)


@pytest.mark.parametrize("change", ["brighter", "richer"], ids=["observations", "an early stage"])
def test_a_change_is_refused_before_the_folder_is_touched(run, tmp_path, change):
    store_play(run)
    ready_to_train([run], None)
    (tmp_path / change).touch()
    before = snapshot(run.folder)
    with pytest.raises(InputError, match="something that your code in .* reads has changed"):
        coop_studies.train(TASK, run.folder, resume=True, real_iterations=9999)
    assert snapshot(run.folder) == before


def test_a_checkpoint_that_holds_only_the_rewards_and_actions_resumes(run):
    store_play(run, numbers=2)
    assert len(ready_to_train([run], None)[0].trial_play["numbers"]) == 6


def test_nothing_plays_if_all_is_trained_or_memory_is_short(run, monkeypatch):
    monkeypatch.setattr(trial_play, "_trial_play", lambda run: pytest.fail("it played"))
    write_json(run.folder / "summary.json", {})
    ready_to_train([run], None)
    monkeypatch.setattr("coop_envs.core.resources.training_overhead", lambda: 10**15)
    with pytest.raises(InputError, match="training with this train_batch_size"):
        ready_to_train([replace(run, folder=run.folder / "new")], None)
