import numpy as np
import pytest

from coop_envs import InputError, evaluate, make_scenario, scenarios
from coop_envs.agents.strangers import strangers as stranger_indices
from coop_envs.nose_poke import (
    Game,
    Hasty,
    Waiter,
    cross_play,
    load_agent,
    load_agents,
    make_player,
    play,
    pretrained_names,
)
from coop_envs.nose_poke.task import TASK
from tests.helpers import nose_poke_network, python, without

PAIRS = [f"pair_{number}" for number in range(6)]


def test_the_agents_are_small_and_say_what_made_them():
    assert sum(path.stat().st_size for path in TASK.pretrained.rglob("*")) < 20e6
    assert {*PAIRS, *(f"{name}_independent" for name in PAIRS)} <= set(pretrained_names())
    for name in pretrained_names():
        recipe = "paper" if name.startswith("paper_") else "fast"
        for agent in load_agents(name):
            assert agent.notes["command"].startswith(f"coop train nose-poke --recipe {recipe} --seed ")


def test_the_pair_of_recipe_paper_scores_as_the_manual_says():
    scores = play(load_agents("paper_0"), 1000).scores()
    assert scores["return"] == pytest.approx(7.6, abs=1)
    assert scores["correct_ratio"] == pytest.approx(0.73, abs=0.02)
    first_stage = load_agents("paper_0_independent")
    assert play(first_stage, 1000, game=first_stage[0].game).scores()["return"] == pytest.approx(24, abs=1)


@pytest.mark.parametrize("name", PAIRS)
def test_each_pair_cooperates_and_needs_its_memory(name):
    scores = play(load_agents(name), 200).scores()
    assert scores["return"] >= 37
    assert scores["correct_ratio"] >= 0.9
    forgetful = [
        a.with_weights({"recurrent.weight": 0 * a.weights["recurrent.weight"]}) for a in load_agents(name)
    ]
    assert play(forgetful, 50).scores()["return"] < 10


def test_pool_agents_cooperate_with_partners_they_never_met():
    pool, strangers = (
        [agent for name in names for agent in load_agents(name)] for names in (["pool_0", "pool_1"], PAIRS)
    )
    assert cross_play(pool, strangers, 20, Game()).mean() >= 36


@pytest.mark.slow
def test_the_varied_agent_copes_with_a_slow_partner_that_it_never_met():
    agent = load_agent("pool_varied")
    scores = evaluate("nose-poke", agent, 1000, scenarios=["slow_waiter", "waiter"])
    assert scores["slow_waiter"].mean >= 28
    assert scores["waiter"].mean >= 38.5
    assert scores["slow_waiter"].scripted.mean == pytest.approx(29.5, abs=0.5)
    met = agent.notes["command"].split("pool_partners=")[1].split()[0].strip("'").split(",")
    assert [s.held_out for s in scenarios("nose-poke")] == [
        not set(s.background.partners) & set(met) for s in scenarios("nose-poke")
    ]


def test_an_agent_scores_the_same_as_a_callable_as_in_a_batch():
    agent = load_agent("pair_0/agent_1")

    def policy(observation, state, rng):
        computed = agent.forward(observation[None], state or agent.first_state(1))
        return agent.outputs.sample(computed.outputs, rng)[0], computed.state

    batched, one_by_one = (
        evaluate("nose-poke", p, 100, scenarios=["hasty"])["hasty"] for p in ("pair_0/agent_1", policy)
    )
    assert batched.mean == pytest.approx(one_by_one.mean, abs=1.5)
    assert batched.mean > batched.random.mean + 30


def bare(agent, **notes):
    """As from a user's Tuner, which notes no command."""
    return nose_poke_network(agent.weights, **notes)


def strangers_of(agent):
    names = [f"{pair}/agent_{seat}" for pair in PAIRS for seat in range(2)]
    return {names[index] for index in stranger_indices(TASK, agent, list(map(load_agent, names)))}


def test_strangers_are_told_by_identity_whatever_the_notes_say():
    everyone = strangers_of(load_agent("pool_varied"))
    own_pair = {"pair_2/agent_0", "pair_2/agent_1"}
    assert len(everyone) == 12
    for name in ("pair_2/agent_0", "pair_2_independent/agent_1"):
        agent = load_agent(name)
        for same in (agent, bare(agent), bare(agent).silenced([1, 2])):
            assert everyone - strangers_of(same) == own_pair
    met = bare(load_agent("pool_varied"), met=load_agent("pair_4/agent_1").identity)
    assert everyone - strangers_of(met) == {"pair_4/agent_1"}
    pooled = bare(
        load_agent("pool_varied"), command="coop train --set pool_from=pair_2/agent_0,pair_2/agent_1"
    )
    assert everyone - strangers_of(pooled) == own_pair


def test_the_baselines_meet_the_same_strangers_as_the_agent():
    agent = load_agent("pair_2/agent_0")
    noted, unnoted = (evaluate("nose-poke", a, 10, scenarios="strangers") for a in (agent, bare(agent)))
    assert noted == unnoted
    ten = list(map(load_agent, sorted(strangers_of(agent))))
    expected = cross_play([Waiter()], ten, 1, Game())[0, :, 0]
    np.testing.assert_array_equal(noted["strangers"].scripted.returns, expected)


def test_agents_cross_play_in_their_own_seats():
    first, second = load_agents("unmotivated_0")
    together = play([first, second], 400).totals()["return"].mean(axis=0)
    matrix = cross_play([first, second], episodes=400, game=first.game).mean(axis=2)
    assert (matrix[0, 1], matrix[1, 0]) == pytest.approx(tuple(together), abs=2)
    assert matrix[1, 0] == pytest.approx(0, abs=2)  # its rewards are noise


def test_cross_play_has_agents_in_rows_and_partners_in_columns():
    matrix = cross_play(
        [Waiter(), Hasty()], [Waiter(), make_player("waiter:idle=1"), Hasty()], 200, Game()
    ).mean(axis=2)
    assert (matrix[0, 0], matrix[1, 2]) == pytest.approx((40.5, 34.8), abs=1)
    assert matrix[1, 1] < matrix[0, 1] < -15


def test_unsteady_partners_slip_as_often_as_they_are_told():
    game = Game(condition="independent")
    for name, stays in (("hasty:idle=0.25", 0.25), ("hasty:erratic=0.5", 0.1)):
        assert (play([make_player(name)] * 2, 100, game=game).actions == 4).mean() == pytest.approx(
            stays, abs=0.01
        )


def test_a_replayed_partner_cannot_react():
    game = Game(condition="independent")
    pokes = [
        play([other, make_player("replayed")], 20, game=game).events["poked"][..., 1]
        for other in (Waiter(), Hasty())
    ]
    assert np.array_equal(*pokes)
    assert pokes[0].sum() > 100


def test_a_joint_success_in_a_scenario_gives_the_hand_computed_return():
    env = make_scenario("nose-poke", "waiter")
    env.reset(seed=0, options={"start": [[1, 0], [2, 0]], "trials": [[[0, 0, 1, 0, 0]]] * 2})
    assert [env.step({"agent_0": action})[1]["agent_0"] for action in (0, 4, 2)] == [-0.1, 2, 2]


def test_pretrained_agents_are_evaluated_without_torch_or_ray():
    code = "import coop_envs; print(coop_envs.evaluate('nose-poke', 'pool_varied', 10)['waiter'].mean)"
    assert float(python(without("torch", "ray") + code)) > 30


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("pair_0", "holds 2 agents"),
        ("pear_0", "Did you mean 'pair_0'"),
        ("pair_0/agent_7", "no run or agent file"),
    ],
)
def test_a_wrong_name_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        load_agent(name)
