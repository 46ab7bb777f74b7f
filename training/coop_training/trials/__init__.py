"""Trains runs into their folders as Tune's trials, with a checkpoint from which each can resume."""
