"""Reports give the number of episodes that were played, which is rounded up where the seats differ."""

import coop_studies
from coop_envs.scoring import league
from coop_studies.measuring import tournament
from tests.seat_games import SEATS, TRADES


def _counting(monkeypatch, module):
    """Returns a list that gets the number of episodes of every call of the module's `play_totals`."""
    counts, play_totals = [], module.play_totals

    def counted(task, game, players, seating, rng):
        counts.append(len(seating))
        return play_totals(task, game, players, seating, rng)

    monkeypatch.setattr(module, "play_totals", counted)
    return counts


def test_a_comparison_says_how_many_episodes_own_play_had(tmp_path, monkeypatch, undrawn):
    counts = _counting(monkeypatch, league)
    result = coop_studies.compare(TRADES, tmp_path, methods={"a": "random"}, episodes=10)
    assert set(counts) == {12}
    assert "12 episodes in own play, 10 episodes in each scenario" in result.report.read_text()


def test_a_tournament_says_how_many_episodes_a_group_played(tmp_path, monkeypatch, undrawn):
    counts = _counting(monkeypatch, tournament)
    result = coop_studies.tournament(TRADES, {"a": "random", "b": "random"}, tmp_path, episodes=10)
    assert sum(counts) == 12 * len(tournament.groups_to_play(2, SEATS))
    assert "Each group plays 12 episodes" in result.report.read_text()
