"""Plays an iteration's episodes, on the batched runner or on RLlib's own."""
