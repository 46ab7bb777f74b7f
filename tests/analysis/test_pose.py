import numpy as np
import pytest
from sklearn.metrics import homogeneity_score

import coop_analysis as ca
from coop_analysis.segments import bouts
from coop_studies.animals.examples.session import FPS, simulate_session

ARENA = ca.Arena(
    np.array([[100, 0], [100, 300]]), np.array([[50, 10], [150, 10]]), np.array([[50, 290], [150, 290]])
)
NO_POKES = (np.zeros(0), np.zeros(0))


def behaviour(distance, angle, y=(60, 60), pokes=NO_POKES):
    """Two mirrored animals at 30 frames a second. An angle of 0 is straight at the divider."""
    distance, angle = np.broadcast_arrays(
        np.zeros(30) + distance if np.ndim(distance) == 0 else distance, np.radians(angle)
    )
    side, y = np.array([-1, 1]), np.broadcast_to(y, (len(distance), 2))
    nose = np.stack([100 + side * distance[:, None], y], axis=-1)
    heading = np.stack([-side * np.cos(angle)[:, None], np.sin(angle)[:, None] * np.ones(2)], axis=-1)
    return ca.social_behaviour(nose, nose - 10 * heading, np.arange(len(nose)) / 30, pokes, ARENA)


@pytest.mark.parametrize(
    ("distance", "angle", "y", "approach", "interaction"),
    [
        (5, 170, 60, True, False),
        (10, 55, 60, True, True),
        (10, 65, 60, False, False),
        (13, 0, 60, False, False),
        (5, 0, 125, True, False),
        (np.nan, 0, 60, False, False),
    ],
)
def test_approach_and_interaction_at_their_thresholds(distance, angle, y, approach, interaction):
    found = behaviour(distance, angle, (60, y))
    assert (set(found.approach.ravel()), set(found.interaction)) == ({approach}, {interaction})


def test_poking_and_fast_turns_are_excluded():
    assert bouts(~behaviour(5, 0, pokes=(np.array([0.5]), np.zeros(0))).approach[:, 0]).tolist() == [[11, 20]]
    assert bouts(~behaviour(5, np.repeat([-50, 50], 15)).interaction).tolist() == [[6, 24]]
    assert behaviour(5, np.repeat([-40, 40], 15)).interaction.all()


def test_distance_and_angle_of_an_interaction():
    assert ca.interaction_bouts(behaviour(10, 30))[0, 2:] == pytest.approx([20, 120])


@pytest.mark.parametrize(
    ("partner_enters", "distance", "poke", "waits"),
    [(70, 5, [], [[10, 70]]), (50, 5, [], []), (999, 5, [], []), (70, 30, [], []), (70, 5, [1.0], [])],
)
def test_waiting_needs_time_an_approach_no_poke_and_the_partner_s_arrival(
    partner_enters, distance, poke, waits
):
    y = np.where(np.arange(100)[:, None] >= [10, partner_enters], 60.0, 250)
    found = behaviour(np.full(100, distance), 0, y, (np.array(poke), np.zeros(0)))
    assert (bouts(found.waiting[:, 0]).tolist(), found.waiting[:, 1].any()) == (waits, False)


def test_planted_decisions_are_recovered_and_swapped_tracks_are_refused():
    session = simulate_session(60, 200, cells=1)
    pokes = tuple(
        np.array([t for t, who, kind in session.events if (who, kind) == (name, "poke")])
        for name in ("left", "right")
    )
    nose, head, times = session.poses[:, :, 0], session.poses[:, :, 1], np.arange(len(session.poses)) / FPS
    found, trials = ca.social_behaviour(nose, head, times, pokes, ARENA), ca.score_trials(*pokes, 0.75)
    for kind in ("hold", "proceed", "failure to hold", "failure to proceed"):
        numbers = {
            int(np.searchsorted(session.starts, t)) - 1
            for animal in (0, 1)
            for t in ca.decision_trials(found, trials, animal)[kind]
        }
        assert numbers & set(range(60)) == {
            number for number, planted in enumerate(session.kinds) if planted == kind
        }
    assert len(bouts(found.waiting.any(axis=1))) == session.kinds.count("hold")
    assert not found.interaction[times > session.starts[-1]].any()
    assert ca.pose_features(nose, head, times, ARENA).shape == (len(times), 12)
    with pytest.raises(ca.DataError, match="tracks swapped"):
        ca.social_behaviour(nose[:, ::-1], head[:, ::-1], times, pokes, ARENA)


@pytest.mark.slow
def test_the_map_parts_planted_behaviours_and_a_rare_one_too():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 3000, p=[0.6, 0.36, 0.04])
    features = 4 * np.eye(12)[truth] + rng.normal(0, 0.5, (3000, 12)) * (np.arange(12) < 3)
    features[7] = np.nan
    found = ca.behaviour_map(features, sample=400)
    assert 7 not in found.frames
    assert homogeneity_score(truth[found.frames], found.regions) > 0.9
    assert homogeneity_score(rng.permutation(truth[found.frames]), found.regions) < 0.02
