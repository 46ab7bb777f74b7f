"""Populations that learn online, as RLlib policies."""
