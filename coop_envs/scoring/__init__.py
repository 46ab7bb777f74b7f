"""Plays policies and scores them: rollouts, scenarios, cross-play, leagues and recordings."""
