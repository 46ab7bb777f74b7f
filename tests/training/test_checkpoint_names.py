"""Checkpoints name public paths only, and those of the last release still open."""

import importlib
import pickle
import pickletools
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
from ray.rllib.algorithms.algorithm import Algorithm

from coop_envs import RETURN_PER_STEP, Task, load_agents, user_code
from coop_training import moved_names, task_config
from tests.own_tasks import AIM

STORED = Path(__file__).parents[1] / "data/format_1/comparison/lstm/seed_0"
SMALL = {"hidden_size": 4, "max_cycles": 10, "train_batch_size": 40, "minibatch_size": 20}
WHOLE = {"name": "stored-whole", "settings": AIM.settings, "rules": AIM.rules, "metrics": [RETURN_PER_STEP]}


def our_names(checkpoint):
    """Each "module:name" of our packages that loading the checkpoint's pickles would import."""
    names = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}:{name}")
            return super().find_class(module, name)

    for path in checkpoint.rglob("*.pkl"):
        with path.open("rb") as file:
            Listing(file).load()
        texts = (text for _, text, _ in pickletools.genops(path.read_bytes()) if isinstance(text, str))
        names.update(text for text in texts if re.fullmatch(r"[\w.]+:\w+", text))
    return {name for name in names if name.startswith("coop_")}


@pytest.mark.parametrize(
    "make",
    [
        lambda: task_config("matrix-game", pairs=2, network="lstm", **SMALL),
        lambda: task_config("matrix-game", scenario="grim", runner="stock", share_parameters=True, **SMALL),
        lambda: task_config(Task(**WHOLE), network="mlp", **SMALL),
        lambda: task_config("lattice-pd", size=3, steps=20, steps_per_iteration=5),
        lambda: task_config("group-pd", steps=20, steps_per_iteration=5),
    ],
    ids=["pool", "scenario", "whole task", "lattice", "groups"],
)
def test_a_checkpoint_names_public_paths_only_and_trains_on(ray_started, make, tmp_path):
    algorithm = make().build_algo()
    algorithm.train()
    algorithm.save_to_path(tmp_path)
    names = our_names(tmp_path)
    assert "coop_training:restored_task" in names
    for package, name in (path.split(":") for path in names):
        assert name in getattr(importlib.import_module(package), "__all__", ()), f"{package}:{name}"
    restored = Algorithm.from_checkpoint(str(tmp_path))
    for each in (algorithm, restored):
        each.train()
    np.testing.assert_equal(restored.history, algorithm.history)


def test_a_checkpoint_of_the_last_release_opens_by_itself(ray_started):
    algorithm = Algorithm.from_checkpoint(str(next(STORED.glob("checkpoint/iteration_*"))))
    np.testing.assert_equal(dict(algorithm.get_module("agent_0").get_state()), load_agents(STORED)[0].weights)
    assert algorithm.train()["iteration"] == 3


def test_a_population_s_config_from_before_a_setting_was_added_still_builds(ray_started):
    config = task_config("lattice-pd", size=3, steps=10)
    del config.learn_at
    assert config.build_algo().train()["step"] == 10


def unpickled(module, name):
    return pickle.loads(f"c{module}\n{name}\n.".encode())


@pytest.mark.parametrize(
    "path",
    [
        "coop_envs.tasks:_rebuilt",
        "coop_envs.batched.recording:Recording",
        "coop_envs.batched.scenario:Partners",
        "coop_envs.batched.scenario:Scenario",
        "coop_envs.batched.settings:Stage",
        "coop_envs.faces.parallel:make_scenario",
        "coop_training.population.algorithm:OnlineAlgorithm",
        "coop_training.population.config:shared_module",
    ],
)
def test_the_other_names_in_that_release_s_checkpoints_are_found(path):
    assert callable(unpickled(*path.split(":")))


def test_each_renamed_object_exists():
    assert all(map(pkgutil.resolve_name, moved_names.RENAMED.values()))


def test_a_class_in_a_user_s_file_is_found_under_its_old_module(tmp_path):
    (tmp_path / "mine.py").write_text("class Mine: ...")
    mine = user_code.load(user_code.pin(f"{tmp_path}/mine.py:Mine"))
    assert unpickled(f"coop_envs.core.user_code.{mine.__module__.rpartition('.')[2]}", "Mine") is mine
