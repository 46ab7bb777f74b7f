"""Loads one session's events, poses and signals, and puts them on one clock."""
