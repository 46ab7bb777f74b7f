"""Analyses a session's neural signals. Nothing here draws or writes."""
