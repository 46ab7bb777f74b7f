"""Animals beside agents."""

import numpy as np
import pandas as pd
import pytest

import coop_envs
import coop_studies
from coop_analysis import mean_interval, score_trials
from tests.helpers import assert_refused, coop
from tests.studies.animals.cohort_files import write_crossover, write_events

pytestmark = pytest.mark.usefixtures("undrawn")
RIG = """
import numpy as np
from gymnasium.spaces import Box, Discrete

import coop_envs


class Game(coop_envs.GameSettings):
    max_cycles: int = 600


class Rig(coop_envs.BatchedGame):
    event_names = ("pull", "tone")

    @staticmethod
    def spaces(game):
        return coop_envs.Spaces(2, Box(0, 1, (1,)), Discrete(2))

    def begin(self):
        self.since_tone = np.full((self.episodes, 1), 99)

    def advance(self, actions):
        # Whatever they choose, both tend to pull two steps after a tone.
        pull = self.rng.random(actions.shape) < np.where(self.since_tone == 1, 0.6, 0.01)
        tone = self.rng.random(self.since_tone.shape) < 0.05
        self.since_tone = np.where(tone, 0, self.since_tone + 1)
        return coop_envs.Step(1.0 * pull, {"pull": pull, "tone": tone.repeat(2, axis=1)})

    def observe(self):
        return np.zeros((self.episodes, 2, 1))


TASK = coop_envs.Task(name="tone-rig", settings=Game, rules=Rig, players={"idle": lambda _, state: (0, state)})
"""


@pytest.fixture
def table(tmp_path):
    write_events(tmp_path / "a.csv", np.random.default_rng(0), answered=0.5, marks=["tone"])
    return tmp_path / "a.csv"


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    path = tmp_path_factory.mktemp("rig") / "rig.py"
    path.write_text(RIG)
    return f"{path}:TASK"


def estimates(folder):
    return (
        pd.read_csv(folder / "beside_agents.csv")
        .fillna({"group": ""})
        .set_index(["side", "group", "measure"])
    )


def test_a_cohort_stands_beside_groups_of_pairs_with_intervals_over_pairs(tmp_path):
    source = write_crossover(tmp_path)
    options = ("--out", tmp_path / "out", "--workers", 1)
    done = coop("analyze", source, *options, "--agents", "sighted=pair_0,pair_1,pair_2,blind=blind_0")
    assert "Agents, sighted: hazard ratio" in done.stdout, done.stderr
    found = estimates(tmp_path / "out")
    ratios = found.xs("hazard_ratio", level="measure")
    assert list(ratios["n"]) == [4, 4, 3, 1]
    assert list(ratios["low"] > 1) == [True, False, True, False]
    saline = pd.read_csv(tmp_path / "out/sessions.csv").query("condition == 'saline'")
    mean, interval, _ = mean_interval(saline["index"])
    assert list(found.loc["animals", "saline", "index"][:3]) == pytest.approx([mean, *interval])
    assert list(found.loc["agents", "blind", "ratio"][["n", "unit"]]) == [10, "episode"]
    assert "0 analysed now" in coop("analyze", source, *options, "--resume").stdout
    assert not list((tmp_path / "out").glob("beside_agents.*"))


def test_a_user_s_task_is_scored_by_its_event_its_step_and_its_cue(table, rig, tmp_path):
    recording = coop_envs.record(rig, ["idle"], 10)
    given = {"agents": {"model": [recording]}, "agent_event": "pull", "step_seconds": 0.25, "shuffles": 39}
    uncued = estimates(coop_studies.analyze(table, tmp_path / "a", **given).folder).loc["agents"].loc["model"]
    cued = (
        estimates(coop_studies.analyze(table, tmp_path / "b", cue="tone", **given).folder)
        .loc["agents"]
        .loc["model"]
    )
    assert cued.loc["hazard_ratio", "low"] < 1 < uncued.loc["hazard_ratio", "low"]
    pulls = map(np.flatnonzero, recording.flat("pull").T)
    correct = score_trials(*pulls, window=3, bounds=recording.bounds).correct.sum()
    assert cued.loc["correct_per_minute", "value"] == pytest.approx(correct / (10 * 600 * 0.25 / 60))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--agents", "idle"), "Its events are: pull, tone"),
        (("--agents", "idle", "--set", "agent_event=pul", "--set", "step_seconds=1"), "Did you mean 'pull'"),
        ((), "Give both"),
    ],
)
def test_agents_of_a_user_s_task_need_their_event_and_step(table, rig, tmp_path, options, cause):
    assert_refused(coop("analyze", table, "--out", tmp_path / "out", "--task", rig, *options), cause)
    assert not (tmp_path / "out").exists()


def test_the_agents_settings_are_refused_without_agents(table, tmp_path):
    assert_refused(coop("analyze", table, "--out", tmp_path / "out", "--set", "step_seconds=1"), "--agents")
