"""The compiled rules of Harvest and Cleanup, against the literal models."""

import copy

import numpy as np
import pettingzoo
import pytest
from scipy import stats

import coop_envs
from coop_envs import TASKS, Recording
from coop_envs.orchard.board import APPLE, CLEAN, DIRT, FORWARD, STAY, ZAP
from tests.reference import orchard as reference

MODELS = {"harvest": reference.Harvest, "cleanup": reference.Cleanup}
CROWDED_HARVEST = {"map": "AABPP/ABQPP/PPPBA", "regrowth": (0.05, 0.6, 0.2, 0.4)}
CROWDED_CLEANUP = {"map": "HFHF/FHSP/PPSP/PPPP/BBAB", "growth": 0.5, "dirt_limit": 0.7, "dirt_delay": 5}


def begin(name, episodes=1, seed=0, **settings):
    return TASKS[name].rules(TASKS[name].settings(**settings), episodes, seed)


def players_of(batch):
    return [tuple(place) for place in batch.places[0].tolist()]


def model_of(name, batch):
    return MODELS[name](batch.game, players_of(batch), batch.world.headings[0].tolist())


def cells_with(code, batch):
    return {tuple(cell) for cell in np.argwhere(batch.picture(0) == code).tolist()}


def after(batch, actions):
    twin = copy.deepcopy(batch)
    twin.step(np.broadcast_to(actions, (twin.episodes, twin.seats)))
    return twin


def step_both(batch, model, actions):
    """Steps both, and compares them. What chance did is read from copies that stand still, and that do not zap."""
    still = after(batch, STAY)
    peaceful = after(batch, np.where(actions == ZAP, STAY, actions))
    moved = [place != was for place, was in zip(players_of(peaceful), model.players, strict=True)]
    batch.step(actions[None])
    rewards, events, cleaned = model.step(
        actions.tolist(),
        grown=cells_with(APPLE, still) - model.apples,
        dirtied=cells_with(DIRT, still) - model.dirt,
        order=sorted(range(batch.seats), key=lambda seat: not moved[seat]),
        respawns=list(zip(players_of(batch), batch.world.headings[0].tolist(), strict=True)),
    )
    assert players_of(batch) == model.players
    assert batch.rewards[0].tolist() == rewards
    assert {name: batch.events[name][0].tolist() for name in events} == events
    credits = batch.events["cleaned"][0] if "cleaned" in batch.events else np.zeros(batch.seats)
    assert credits.sum() == len(set().union(*cleaned))
    assert all(credit <= len(cells) for credit, cells in zip(credits, cleaned, strict=True))


@pytest.mark.parametrize(
    ("name", "settings", "steps"),
    [
        ("harvest", {}, 60),
        ("cleanup", {}, 70),
        ("harvest", CROWDED_HARVEST, 200),
        ("cleanup", CROWDED_CLEANUP, 200),
        ("harvest", {"map": "PAP", "agents": 1}, 20),
    ],
)
def test_random_play_follows_the_literal_model(name, settings, steps):
    batch, rng = begin(name, **settings), np.random.default_rng(0)
    model = model_of(name, batch)
    for _ in range(steps):
        assert batch.observations[0].tolist() == [model.observation(seat) for seat in range(batch.seats)]
        np.testing.assert_allclose(batch.states()[0], model.state(), atol=1e-6)
        step_both(batch, model, rng.integers(batch.action_space.n, size=batch.seats))


@pytest.mark.parametrize(
    ("name", "player", "settings"),
    [
        ("harvest", "greedy", {"map": "AAA..PP/AA..APP/A..AAAP/PP..A..", "regrowth": (0.01, 0.1, 0.1, 0.2)}),
        ("harvest", "restrained", {"map": "AAA..PP/AA..APP/A..AAAP/PP..A..", "regrowth": (0, 0.1, 0.1, 0.2)}),
        ("cleanup", "free_rider", {"map": "HFHH/PPSP/P..P/.PP./BB.B", "growth": 0.2}),
        (
            "cleanup",
            "cleaner",
            {"map": "FFHFFFHF/FHFFHHFF/..S...../PPS...../BB......", "agents": 2, "dirt_delay": 0},
        ),
    ],
)
def test_a_scripted_player_chooses_among_all_the_literal_model_s_best_actions(name, player, settings):
    batch, rng = begin(name, **settings), np.random.default_rng(0)
    model = model_of(name, batch)
    repeated_seats = coop_envs.Seats(batch, np.arange(batch.seats).repeat(60))
    for _ in range(50):
        choices = TASKS[name].players[player].act(repeated_seats, None, rng)[0].reshape(batch.seats, -1)
        for seat, chosen in enumerate(choices):
            assert {reference.ACTIONS[action] for action in chosen} == getattr(model, player)(seat)
        step_both(batch, model, choices[:, 0])


def test_an_episode_plays_in_a_batch_as_it_does_alone():
    batch, rng = begin("cleanup", 3, **CROWDED_CLEANUP), np.random.default_rng(0)
    alone = begin("cleanup", **CROWDED_CLEANUP)
    alone.world = type(batch.world)(*(array[2:].copy() for array in batch.world))
    for actions in rng.integers(CLEAN + 1, size=(200, 3, 7)):
        batch.step(actions)
        alone.step(actions[2:])
        np.testing.assert_equal(alone.observations[0], batch.observations[2])
        np.testing.assert_equal(alone.states()[0], batch.states()[2])


def assert_chances(counts, trials, chances):
    """Each count is binomial with its chance, as far as a test at 1e-5 can tell."""
    low, high = stats.binom.interval(1 - 1e-5, trials, chances)
    assert np.all((low <= counts) & (counts <= high)), (counts / trials, chances)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("harvest", {"map": "BAABBBB/BABBBBB/P.....B"}),
        ("harvest", {"map": "BAABBBB/BABBBBB/P.....B", "regrowth": (0, 1, 0.5, 0.1)}),
        ("cleanup", {"map": "HHFHHHS/BBBABBB/P......", "dirt_delay": 0}),
        ("cleanup", {"map": "HHHHHHS/BBBABBB/P......", "dirt_delay": 1, "growth": 1}),
    ],
)
def test_apples_and_dirt_appear_with_the_literal_model_s_chances(name, settings):
    batch = begin(name, 20_000, agents=1, **settings)
    model = model_of(name, batch)
    model.steps = 1
    before, now = batch.world.ground.copy(), after(batch, STAY).world.ground
    for code, chance in ((APPLE, model.growth_chance), (DIRT, model.dirt_chance)):
        appeared = (now == code) & (before != code)
        chances = np.array([chance(cell) for cell in model.cells])
        assert_chances(batch._as_map(appeared.sum(axis=0)).ravel(), batch.episodes, chances)
        if code == APPLE:  # The cells draw independently.
            assert appeared.sum(axis=1).var() == pytest.approx((chances * (1 - chances)).sum(), rel=0.15)


def facing(batch, cell):
    """Turns each player to a cell that is next to it."""
    for heading, ahead in reference.AHEAD.items():
        batch.world.headings[(batch.places + ahead == cell).all(axis=-1)] = heading
    return batch


def test_each_of_three_who_want_one_cell_is_as_likely_to_get_it():
    batch = after(facing(begin("harvest", 3000, agents=3, map="PAP/.P."), (0, 1)), FORWARD)
    assert (batch.rewards.sum(axis=1) == 1).all()
    assert_chances(batch.rewards.sum(axis=0), 3000, 1 / 3)


def test_each_of_three_who_clean_one_cell_is_as_likely_to_get_the_credit():
    batch = after(facing(begin("cleanup", 3000, agents=3, map="PFP/BPB"), (0, 1)), CLEAN)
    assert (batch.events["cleaned"].sum(axis=1) == 1).all()
    assert_chances(batch.events["cleaned"].sum(axis=0), 3000, 1 / 3)


def test_those_who_are_hit_get_uniform_spawn_cells_and_headings():
    batch = begin("harvest", 6000, agents=2, map="QQA/PPP")
    batch.world.headings[:] = np.where(batch.places[..., 1] == 0, 1, 3)
    batch = after(batch, ZAP)
    assert (batch.places[..., 0] == 1).all()
    pairs = np.bincount(3 * batch.places[:, 0, 1] + batch.places[:, 1, 1], minlength=9)
    assert_chances(pairs, 6000, (1 - np.eye(3).ravel()) / 6)
    assert_chances(np.bincount(batch.world.headings @ [4, 1]), 6000, 1 / 16)


def test_harvest_begins_with_any_two_seats_inside_and_the_rest_on_spawn_cells():
    batch = begin("harvest", 1000)
    inside = np.isin(batch.places @ [100, 1], [606, 615])
    assert (inside.sum(axis=1) == 2).all()
    assert_chances(inside.sum(axis=0), 1000, 2 / 7)
    assert len(np.unique(batch.places[~inside], axis=0)) == 60
    assert_chances(np.bincount(batch.world.headings.ravel()), 7000, 1 / 4)


@pytest.mark.parametrize("name", MODELS)
def test_planes_and_colours_show_all_that_the_codes_do(name):
    seen = {}
    for observation in ("codes", "planes", "rgb"):
        batch = begin(name, 20, observation=observation)
        for actions in np.random.default_rng(0).integers(batch.action_space.n, size=(10, 20, 7)):
            batch.step(actions)
        assert batch.observation_space.contains(batch.observations[0, 0])
        seen[observation] = batch.observations
    assert np.array_equal(seen["planes"], seen["codes"][..., None] == np.arange(batch.codes))
    colours = seen["rgb"] @ [2**16, 2**8, 1]
    pairs = np.unique(colours * 16 + seen["codes"])
    assert len(pairs) == len(np.unique(colours)) == len(np.unique(seen["codes"])) >= 8


def test_the_text_shows_the_map_the_heading_and_the_marks():
    env = pettingzoo.make("parallel", "coop/Cleanup-v0", map="HF./PF./A..", agents=1, render_mode="ansi")
    env.reset(seed=0)
    env.unwrapped.batch.world.headings[:] = 1
    env.step({"agent_0": CLEAN})
    assert env.render() == "step 1, 0 eaten, 0% dirty\n~ ~ .\n> ~ +\nA + ."


def test_a_saved_recording_has_the_map_and_each_player_s_place(tmp_path):
    game = TASKS["harvest"].settings(map="P..A", agents=1, max_cycles=5)
    coop_envs.record("harvest", ["greedy"], episodes=1, game=game).save(tmp_path / "play.safetensors")
    recording = Recording.load(tmp_path / "play.safetensors")
    assert recording.game == game
    assert recording.position[0, :, 0].tolist() == [[0, 0], [0, 1], [0, 2], [0, 3], [0, 3]]
    assert recording.apple_steps[0, :, 0].tolist() == [0, 0, 3, 0, 0]
