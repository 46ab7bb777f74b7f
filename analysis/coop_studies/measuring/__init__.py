"""Plays the episodes and computes the scores and statistics that reports show. Nothing here draws."""
