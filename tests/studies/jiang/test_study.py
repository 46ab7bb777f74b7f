import json

import numpy as np
import pytest

from coop_envs.core.errors import InputError
from coop_envs.core.files import write_json
from coop_envs.core.settings import MAX_SEED
from coop_envs.nose_poke import load_agents, save_agent
from coop_envs.running.recipes import resolve
from coop_studies.papers.jiang import experiments, pairs
from coop_studies.papers.jiang.claims import CLAIMS, Findings, correlation_by_pair
from coop_studies.work.workers import Job
from tests.helpers import DATA


def test_every_reading_of_a_claim_has_the_same_criterion_and_a_name_of_its_own():
    criteria = {claim.claim: claim.criterion for claim in CLAIMS}
    assert len(criteria) == len(CLAIMS)
    labels = ("all 15 steps", "by agent", "hold-only units", "positive proceed units")
    others = [(name, f"{name} ({label})") for name in criteria for label in labels]
    others = [(name, other) for name, other in others if other in criteria]
    assert len(others) == 14
    assert all(criteria[name] == criteria[other] for name, other in others)


def test_whatever_uses_a_later_reading_is_marked():
    class Spy(dict):
        def get(self, name, default=None):
            self.setdefault("read", set()).add(name)
            return default

    def is_later(name):
        stopped = name.startswith("waiting") and not name.endswith("15_steps")
        return stopped or any(word in name for word in ("random", "hold_only", "positive_proceed"))

    for claim in CLAIMS:
        pair = Spy()
        claim.values(Findings({"cooperative": [pair], "independent": [pair]}))
        assert bool(claim.after_the_fact) == any(map(is_later, pair.pop("read", ()))), claim.claim


def test_an_agent_s_strangers_are_neither_itself_nor_its_partner():
    data = Findings({}, np.array([[99, 9, 1, 3], [9, 99, 4, 6], [7, 7, 99, 8], [0, 2, 8, 99]]))
    assert data.with_strangers.tolist() == [[2, 5], [7, 1]]
    assert data.own_partner.tolist() == [9, 8]


def test_a_correlation_over_agents_leaves_out_whole_pairs():
    # In three pairs the agent that waits more does better, and in one worse: r is (3 - 1) / 4. Without one of
    # the three it is 1/3, and without the fourth 1. The last pair lacks an agent's waiting.
    waiting = np.array([[-1, 1]] * 4 + [[0, np.nan]])
    returns = np.array([[-1, 1]] * 3 + [[1, -1], [50, 60]])
    with np.errstate(divide="ignore"):
        values = correlation_by_pair(waiting, returns)
    assert values[:3] == pytest.approx([4 * np.arctanh(1 / 2) - 3 * np.arctanh(1 / 3)] * 3)
    assert len(values) == 4


def test_a_new_study_trains_fresh_seeds_and_one_that_has_begun_keeps_its_own(tmp_path):
    assert [experiments.first_training_seed(tmp_path, seed) for seed in (0, 7)] == [1000, 1007]
    with pytest.raises(InputError, match="seed"):
        experiments.first_training_seed(tmp_path, MAX_SEED)
    released = json.loads((DATA / "format_1/nose-poke/run.json").read_text())
    (tmp_path / "runs/cooperative_0").mkdir(parents=True)
    write_json(tmp_path / "runs/cooperative_0/run.json", released)
    seed = experiments.first_training_seed(tmp_path, released["seed"])
    assert seed == released["seed"]
    assert not experiments.StudyAgents({}, [], [], first_seed=seed).fresh
    write_json(tmp_path / "run.json", {"command": "reproduce", "task": "nose-poke"})
    resumed = resolve("nose-poke", experiments.changed_since_study_began(tmp_path, "nose-poke")).flat()
    assert (resumed["lr"], resumed["lambda_"], resumed["minibatch_size"]) == (0.0045, 0.6, 50)


def test_a_kept_result_is_of_these_analyses_and_these_weights(tmp_path, monkeypatch):
    def name_with(pair):
        for seat, agent in enumerate(load_agents(pair)):
            save_agent(agent, tmp_path / f"agent_{seat}.safetensors")
        return experiments.pair_job("cooperative", str(tmp_path), 0).name

    released = Job(pairs.pair_job, {"source": str(tmp_path), "game": {}, "seed": 0}).name
    names = [released, name_with("pair_0"), name_with("pair_1")]
    assert name_with("pair_0") == names[1]
    monkeypatch.setattr(pairs, "REVISION", pairs.REVISION + 1)
    assert len({*names, name_with("pair_0")}) == 4
