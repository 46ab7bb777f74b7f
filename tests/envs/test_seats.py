"""Where the seats differ, agents keep those that they trained in."""

import dataclasses

import numpy as np
import pytest

import coop_envs
from tests.seat_games import INCOMES, SEATS, TRADES, among, save_team, worker


def test_a_run_as_a_background_keeps_its_seats(tmp_path):
    scores = coop_envs.evaluate(among(save_team(tmp_path / "run")), "idler", 8)
    assert scores["crew"].mean == 3


@pytest.mark.parametrize("focal", [[0], [2], [3, 1]])
def test_a_scenario_s_environment_keeps_the_seats_of_several_runs(tmp_path, focal):
    runs = [save_team(tmp_path / name) for name in "ab"]
    env = coop_envs.make_scenario(among(runs), focal=focal)
    for seed in (0, None, None):
        env.reset(seed=seed)
        rewards = env.step(dict.fromkeys(env.agents, SEATS))[1]
        assert list(rewards.values()) == (INCOMES[focal] + SEATS - len(focal)).tolist()


def test_in_cross_play_an_agent_joins_its_partner_s_team():
    workers = [worker(seat) for seat in range(SEATS)]
    idlers = [worker(seat, SEATS) for seat in range(SEATS)]
    returns = coop_envs.cross_play(TRADES, workers, [*workers, *idlers], 2).mean(axis=2)
    assert (returns - INCOMES[:, None]).tolist() == [[4] * SEATS + [1] * SEATS] * SEATS


def test_a_shared_network_takes_every_seat_by_itself():
    partners = [worker(0, 1, shared="true"), worker(2)]
    assert coop_envs.cross_play(TRADES, ["idler"], partners, 1)[0, 0, 0] == 1


def test_an_agent_that_the_user_puts_in_another_seat_plays_there_with_a_warning(caplog):
    assert coop_envs.play(TRADES, [worker(3)], 1).scores()["worked"] == 1 / SEATS
    assert "trained in seat 3 plays in seat 0" in caplog.text


def test_a_dataclass_may_declare_its_seat_before_other_fields():
    @dataclasses.dataclass
    class Expert(coop_envs.Player):
        seat: int
        action: int

        def act(self, seats, memory, rng):
            return np.full(len(seats), self.action), None

    team = [Expert(seat, seat) for seat in range(SEATS)]
    assert coop_envs.evaluate(among(team), Expert(2, 2), 4)["crew"].mean == 204
