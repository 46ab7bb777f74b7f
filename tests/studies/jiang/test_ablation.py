import numpy as np
import pytest

from coop_analysis.tuning import DecisionUnits, Tuning
from coop_envs.agents.network import Network, weight_shapes
from coop_envs.nose_poke import Game, load_agents, play
from coop_studies.papers.jiang import ablation


def tuning(*values):
    """Significant from 0.2 up. The last unit never fires."""
    values = np.array(values)
    return Tuning(values, np.sign(values) * (np.abs(values) >= 0.2), np.arange(len(values)) < len(values) - 1)


# Unit 0 is hold, 1 hold and proceed, 2 and 3 positive proceed, 4 and 5 tuned otherwise, and 6 to 8 not at all.
UNITS = DecisionUnits(
    own=tuning(-0.5, -0.6, 0.3, 0.5, 0.4, 0.1, 0.1, -0.1, 0),
    partner=tuning(0.1, -0.2, 0.3, 0.4, 0.1, -0.1, 0.1, 0, 0),
    difference=tuning(0.4, 0.5, 0, 0, -0.1, -0.2, 0, 0.1, 0),
    hold=np.array([1, 0]),
    proceed=np.array([1]),
)
VARIANCE = np.array([1.5, 0.5, 9, 1, 9, 9, 1, 0.75, 0])


def test_each_reading_silences_its_own_units_the_strongest_first():
    sets = ablation.unit_sets(UNITS, VARIANCE, np.random.default_rng(0))
    assert {kind: [chosen.tolist() for chosen in sets[kind]] for kind in ablation.CODING} == {
        "hold": [[1], [1, 0]],
        "hold_only": [[0]],
        "proceed": [[1]],
        "positive_proceed": [[3], [3, 2]],
    }


@pytest.mark.parametrize("seed", range(4))
def test_controls_are_non_significant_and_match_in_number_or_variance_while_they_can(seed):
    sets = ablation.unit_sets(UNITS, VARIANCE, np.random.default_rng(seed))
    assert [len(chosen) for chosen in sets["random"]] == [1, 2, 3]
    assert set(sets["random"][-1]) == {6, 7, 8}
    for kind in ablation.CODING:
        (control,) = sets[f"random_as_{kind}"]  # the pool's 1.75 matches the strongest unit, and no two
        assert set(control) <= {6, 7, 8}
        assert VARIANCE[control[:-1]].sum() < VARIANCE[sets[kind][0]].sum() <= VARIANCE[control].sum()


def test_each_row_of_a_curve_is_the_pair_with_those_units_silenced():
    agents = load_agents("pair_0")
    activity = np.array([-1, 1])[:, None, None] * np.sqrt([VARIANCE, VARIANCE])
    curves = ablation.ablation_curves(agents, [UNITS, UNITS], activity, Game(), seed=3)
    for kind, count, units in (("proceed", 0, []), ("hold", 2, [0, 1]), ("positive_proceed", 1, [3])):
        scores = play([agent.silenced(units) for agent in agents], 10, seed=3).scores()
        assert curves[kind][count] == pytest.approx([scores[name] for name in ablation.OUTCOMES.values()])


class OwnPlayer(Network):
    """A subclass may act otherwise, so it is played through its own `silenced`."""


@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm", "mlp"])
def test_playing_side_by_side_gives_what_playing_one_by_one_does(kind, monkeypatch):
    monkeypatch.setattr(ablation, "CHOICES_AT_ONCE", 2)
    rng, like = np.random.default_rng(0), load_agents("pair_0")[0]
    shapes = weight_shapes(kind, like.inputs, 8, like.outputs)
    weights = [{name: rng.normal(0, 0.3, shape) for name, shape in shapes.items()} for _ in range(2)]
    choices = [
        tuple(np.array(units, int) for units in own) for own in (([], []), ([0, 1, 2], [7]), ([5], [1, 4]))
    ]
    fast, slow = (
        ablation.silenced_scores(
            [cls(own, like.inputs, like.outputs, {"network": kind}) for own in weights], choices, Game(), 1
        )
        for cls in (Network, OwnPlayer)
    )
    assert len({scores["poked"] for scores in slow}) > 1
    for own, other in zip(fast, slow, strict=True):
        assert own == pytest.approx({name: other[name] for name in own})
