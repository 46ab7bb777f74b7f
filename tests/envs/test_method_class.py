"""A user's Method: its settings, and what is refused before any training."""

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pytest
from pydantic import Field

from coop_envs import Batch, InputError, Method
from coop_envs.learning.plan import Plan
from coop_envs.learning.run_methods import RunMethods
from coop_envs.running.recipes import check_effects, opened, resolve
from coop_envs.running.run import Run
from coop_envs.tasks.registry import find_task
from coop_studies.cli.listing import show
from coop_studies.store.grids import make_grid

SOURCE = """
import pathlib, coop_envs, pydantic
pathlib.Path(__file__).with_name("ran").touch()

class Fading(coop_envs.Method):
    fade: int = pydantic.Field(20, description="Iterations of sharing")

    def rewards(self, batch):
        return batch.rewards / self.fade

class Slower(Fading):
    fade: int = 50
"""


class Scaled(Method):
    factor: float = Field(2, gt=0)
    shape: Literal["flat", "steep"] = "flat"
    seats: tuple[int, ...] = (0,)
    ledger: ClassVar[list] = []

    def rewards(self, batch):
        self.ledger.append(1)
        return self.doubled(batch.rewards)

    def doubled(self, values):
        return self.factor * values


def variant(annotations=None, **attributes):
    return type("Mine", (Scaled,), {"__annotations__": annotations or {}, **attributes})


def started(kind):
    settings = resolve("matrix-game", {"method": kind})
    return RunMethods(settings.training).start(Plan(*settings), np.random.default_rng(0))


def test_a_method_s_settings_are_flat_and_typed():
    flat = resolve("matrix-game", {"method": Scaled, "factor": "3", "seats": "0,1"}).flat()
    assert (flat["factor"], flat["shape"], flat["seats"]) == (3.0, "flat", [0, 1])
    assert "ledger" not in flat


def test_a_list_in_the_class_starts_empty_in_each_instance():
    for _ in range(2):
        method = Scaled(factor=3)
        assert method.rewards(Batch.of(np.ones((1, 1, 2)))).tolist() == [[[3, 3]]]
        assert method.ledger == [1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"factor": 3}, "unknown matrix-game setting 'factor'"),
        ({"method": Scaled, "factor": 0}, "factor=0: should be greater than 0"),
        ({"method": Scaled, "facter": 3}, "Did you mean 'factor'"),
        ({"method": Scaled(), "factor": 3}, "give the class Scaled itself"),
        ({"method": dict}, "subclass of coop_envs.Method"),
        ({"method": "Scaled"}, "or FILE.py:NAME"),
        ({"method": Method}, "Method has no effect"),
        ({"method": variant(fade=3), "fade": 4}, "Annotate it"),
        ({"method": variant(fade=Field(3))}, "needs an annotation"),
        ({"method": variant({"fade": int})}, "fade: Field required"),
        ({"method": variant({"fade": int}, fade=Field(0, ge=1))}, "greater than or equal to 1"),
        ({"method": variant({"memory": np.ndarray})}, "run.json cannot hold"),
        *(
            ({"method": variant({name: int}, **{name: 1})}, f"setting {name} has a name that")
            for name in ("gamma", "max_cycles", "seed", "stages", "cooperation", "rng")
        ),
        (
            {"method": variant(reward=lambda self, batch: 0)},
            r"test_method_class.py, line \d+.*mean 'rewards'",
        ),
        ({"method": variant(update=lambda self, batch: 0)}, "update would never be called"),
        ({"method": variant(advantages=lambda self, values: 0)}, r"must take \(self, batch, advantages\)"),
        ({"method": variant(__init__=lambda self: None)}, "setup"),
        ({"method": Scaled, "team_reward": True}, "added to the team reward"),
    ],
)
def test_what_would_be_ignored_or_misread_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        resolve("matrix-game", settings)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("return", 1, "logs return itself"),
        ("cooperation", 1, "logs cooperation itself"),
        ("agent_0/kl", 1, "itself"),
        ("=1+1", 1, "a logged name"),
        ("mine", "high", "one number"),
        ("mine", np.ones(2), r"shape \(2,\)"),
    ],
)
def test_a_log_that_is_no_new_column_of_numbers_is_refused(name, value, message):
    methods = started(variant(learn=lambda self, batch: self.log(name, value)))
    with pytest.raises((ValueError, TypeError), match=message):
        methods.learn(Batch.of(np.ones((1, 1, 2))))


def test_a_wrong_result_names_the_hook_s_file_and_line():
    methods = started(variant(rewards=lambda self, batch: batch.rewards.mean(-1)))
    with pytest.raises(InputError, match=r"test_method_class.py, line \d+, in rewards: it gave"):
        methods.rewards(Batch.of(np.ones((3, 4, 2))))


def test_an_attribute_that_no_checkpoint_can_hold_is_named():
    methods = started(variant(setup=lambda self: setattr(self, "counter", (n for n in range(3)))))
    with pytest.raises(InputError, match=r"self\.counter cannot be saved"):
        methods.get_state()


def test_the_decay_s_settings_count_for_a_method_that_reads_it():
    def check(kind):
        settings = resolve("matrix-game", {"method": kind, "lr_hold": 3})
        check_effects("matrix-game", ["lr_hold"], [(None, settings)])

    check(variant(rewards=lambda self, batch: batch.rewards * batch.decayed))
    with pytest.raises(InputError, match="lr_hold has no effect"):
        check(Scaled)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    return tmp_path / "mine.py"


def test_a_stored_method_opens_with_its_settings_and_without_running(file):
    task = find_task("matrix-game")
    recipe = task.recipe_name(None)
    stored = resolve(task, {"method": f"{file}:Fading", "fade": 40}).flat()
    copy = file.parent / "copy" / "mine.py"
    copy.parent.mkdir()
    copy.write_text(SOURCE)
    stored["method"] = stored["method"].replace(str(file), str(copy))
    run = Run(task, recipe, opened(task, stored), 0, Path())
    assert run.resolved().flat()["fade"] == 40
    assert "--set fade=40" in run.command()
    assert not copy.with_name("ran").exists()
    with pytest.raises(InputError, match="does not execute"):
        RunMethods(run.resolved().training)


def test_methods_on_a_grid_keep_their_own_defaults_on_resuming(file):
    task = find_task("matrix-game")
    recipe = task.recipe_name(None)
    first = make_grid(task, {"method": [f"{file}:Fading", f"{file}:Slower", "none"]}, {}, recipe, 1, {})
    resumed = make_grid(task, {}, {}, recipe, 1, first.manifest())
    assert [point.settings.get("fade") for point in resumed.points] == [20, 50, None]


def test_coop_list_shows_a_method_s_settings(file, capsys):
    show(f"{file}:Fading")
    assert "fade 20 Iterations of sharing" in " ".join(capsys.readouterr().out.split())


def test_a_scenario_with_a_count_is_not_taken_for_stored_code():
    assert opened("cleanup", {"scenario": "cleaner:1"})["scenario"] == "cleaner:1"


def test_restore_best_is_refused_with_fragments():
    with pytest.raises(InputError, match="restore_best needs whole episodes"):
        resolve("nose-poke", {"restore_best": True, "fragment_length": 10})
