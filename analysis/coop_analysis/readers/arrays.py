"""Moved."""

VERDICTS = "iscell.npy"
