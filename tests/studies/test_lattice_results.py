import re

import numpy as np
import pytest

import coop_studies
from coop_envs import group_pd, lattice_pd
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_json
from coop_envs.scoring.rollout import play
from coop_envs.tasks.registry import find_task


def test_the_fixation_job_stores_what_the_function_returns(tmp_path):
    settings = {"size": 5, "updating": "asynchronous", "mutant": "defect"}
    result = coop_studies.fixation(tmp_path / "trials", trials=200, **settings)
    found = lattice_pd.fixation(200, **settings)
    assert result.table["fixed"].item() == result.summary["fixed"] == found.fixed
    assert result.summary["probability_high"] == found.interval[1]


def test_snapshots_are_a_strip(tmp_path):
    result = coop_studies.render("lattice-pd", tmp_path / "strip.pdf", size=5, steps=10, snapshots="0,3,10")
    assert result.summary["frames"] == 3
    assert result.report.read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match="from 0 to 10"):
        coop_studies.render("lattice-pd", tmp_path / "late.png", size=5, steps=10, snapshots=[11])
    with pytest.raises(InputError, match="no snapshots"):
        coop_studies.render("group-pd", tmp_path / "groups.pdf")


def test_a_snapshots_key_names_its_colours():
    lattice = lattice_pd.simulate(
        1, size=4, rules="fermi,defect,cooperate", table="0 1 2/3 1 0/1 2 1"
    ).population
    for layer, values in zip(lattice.snapshot(), (lattice.actions, lattice.modes), strict=True):
        colours = np.array(list(layer.key.values()))
        assert len(np.unique(colours, axis=0)) == 3
        assert np.array_equal(layer.picture[::80, ::80].reshape(16, 3), colours[values])


def test_a_society_reports_and_stores_payoffs_by_strategy(tmp_path):
    result = group_pd.simulate(1, strategies=["NA", "AWD"])
    measures = result.population.measures()
    game = result.population.game
    givers = np.mean(result.population.arrays.active == 1)
    mean_payoff = givers * measures["payoff_AWD"] + (1 - givers) * measures["payoff_NA"]
    assert mean_payoff == pytest.approx((game.gain - game.cost) * result.cooperation[0])
    assert measures["payoff_NA"] > measures["payoff_AWD"]
    result.save(tmp_path / "society")
    assert group_pd.load(tmp_path / "society").population.measures() == measures


@pytest.mark.parametrize("name", ["lattice-pd", "group-pd"])
def test_policies_among_a_population_have_a_cooperation(name):
    task = find_task(name)
    game = task.settings(max_cycles=4)
    rollout = play(task, ["random"] * game.players, 1, game=game, seed=0)
    means = {key: values.mean() for key, values in rollout.sums().items()}
    assert task.scores(means)["cooperation"] == pytest.approx(rollout.actions.mean())


@pytest.mark.parametrize("axes", [["start_node"], ["graph"], ["graph", "start_node"]])
def test_a_sweep_resumes_at_the_nodes_that_it_named(tmp_path, undrawn, axes):
    (tmp_path / "first.txt").write_text("hub a\nhub b\nhub c\n")
    (tmp_path / "second.txt").write_text("a hub\nb hub\nc hub\n")
    values = {"graph": [tmp_path / "second.txt", tmp_path / "first.txt"], "start_node": ["hub", "a"]}
    model = {"rules": "tit_for_tat", "start": "single_cooperator", "steps": 1}
    model |= {name: listed[0] for name, listed in values.items() if name not in axes}
    grid = {name: values[name] for name in axes}
    begun = coop_studies.sweep("lattice-pd", tmp_path / "out", grid=grid, workers=1, **model)
    assert "The graph second.txt has 4 nodes, 3 edges" in begun.lines[0]
    assert begun.lines[0] in begun.report.read_text()
    table = coop_studies.sweep("lattice-pd", tmp_path / "out", resume=True, seeds=2, workers=1).table
    at_hub = table[table["start_node"].str.startswith("hub")] if "start_node" in axes else table
    assert set(at_hub["cooperation"]) == {0.75}  # all leaves copy the hub, which copies a leaf


def test_a_sweep_draws_each_of_three_strategies_and_records_the_rules_parameters(tmp_path, undrawn):
    model = {"table": "0 0 0/0 1 0/2 2 2", "rules": "death_birth", "updating": "asynchronous", "size": 3}
    grid = {"start": ["1+0+0+0+0+0+0+0+0", "2+2+2+2+2+2+2+2+2"]}
    result = coop_studies.sweep("lattice-pd", tmp_path, grid=grid, steps=5, workers=1, **model)
    assert set(result.figures) == {"cooperation", "playing_0", "playing_2"}
    assert result.table["playing_2"].tolist() == [0, 1]
    assert read_json(tmp_path / "run.json")["rule_parameters"] == {"selection": 0.1}
    assert re.search(r"selection</td>\s*<td[^>]*>0.1<", result.report.read_text())


def test_a_run_names_its_graph_and_records_the_rules_parameters(tmp_path, undrawn, trained_here):
    (tmp_path / "ring.txt").write_text("1 2\n2 3\n3 1\n")
    model = {"graph": tmp_path / "ring.txt", "rules": "death_birth", "updating": "asynchronous", "steps": 5}
    result = coop_studies.train("lattice-pd", tmp_path / "run", **model)
    assert result.summary["rule_parameters"] == {"selection": 0.1}
    assert result.lines[0].startswith("The graph ring.txt has 3 nodes")
    assert result.lines[0] in result.report.read_text()
    assert re.search(r"graph</td>\s*<td[^>]*>ring.txt<", result.report.read_text())
