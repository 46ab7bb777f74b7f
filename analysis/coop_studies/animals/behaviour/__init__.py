"""Measures a session's trials and social behaviours. Nothing here draws or writes."""
