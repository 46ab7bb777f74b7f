import numpy as np
import pytest

from coop_analysis import (
    NotEnoughData,
    decisions,
    flow_field,
    position_map,
    score_trials,
    synchronization_correction,
)

# The first agent waits one step from its port while the second walks in. Both poke at the last step.
WAITS = np.array([[1, 5], [1, 4], [1, 3], [1, 2], [1, 1], [0, 0]])
RUSHES = np.array([[5, 9], [4, 8], [3, 7], [2, 6], [1, 5], [0, 4]])
BOUNDS, POKES = np.arange(7) * 6, np.arange(6) * 6 + 4


@pytest.mark.parametrize(("episode", "correction", "flow"), [(WAITS, 1, [0, -1]), (RUSHES, 0, [-1, -1])])
def test_waiting_worked_by_hand_and_no_step_between_episodes_counts(episode, correction, flow):
    distance = np.tile(episode, (6, 1))
    assert synchronization_correction(distance, POKES, BOUNDS) == correction
    field = flow_field(distance, POKES, BOUNDS)
    assert (field.change[1, 5].tolist(), field.counts[1, 5], field.counts.sum()) == (flow, 6, 30)


def test_steps_in_which_a_port_moves_are_left_out():
    assert flow_field(np.tile(WAITS, (6, 1)), POKES, jumps=np.arange(36) % 6 == 5).change[0, 0].tolist() == [
        0,
        0,
    ]


def test_decisions_worked_by_hand():
    waits, seeking = np.tile(WAITS, (6, 1)), np.ones(36, bool)
    together, alone = score_trials(POKES, POKES, 2, BOUNDS), score_trials(POKES, [], 2, BOUNDS)
    assert tuple(vars(decisions(waits, together, 0, seeking, BOUNDS)).values()) == (6, 0, 6, 0)
    assert tuple(vars(decisions(waits, together, 1, seeking, BOUNDS)).values()) == (0, 0, 6, 0)
    assert decisions(waits, together, 0, ~seeking, BOUNDS).hold_fraction is None
    assert decisions(np.tile(RUSHES, (6, 1)), alone, 0, seeking, BOUNDS).hold_fraction == 0
    assert decisions(waits, alone, 1, seeking, BOUNDS).failed_proceed == 6


def test_the_position_map_leaves_out_an_agent_that_has_just_poked():
    poked, positions = np.zeros((42, 2), bool), np.tile([1, 0], (42, 1))
    poked[np.arange(7) * 6 + 1, 1] = poked[[5, 36], 0] = True  # the poke at 5 is in an earlier episode
    positions[[1, 37]] = [2, 1]
    found = position_map(positions, np.zeros(42, int), poked, (3, 2), np.arange(8) * 6)
    assert found.occupancy == pytest.approx(np.array([[0, 0], [5, 0], [0, 1]]) / 6)
    assert found.actions[1, 0].tolist() == [1, 0, 0, 0, 0]


def test_too_few_pokes_are_stated():
    with pytest.raises(NotEnoughData):
        synchronization_correction(WAITS, [4])
    with pytest.raises(NotEnoughData):
        position_map(WAITS, np.zeros(6, int), np.zeros((6, 2)), (8, 8))
