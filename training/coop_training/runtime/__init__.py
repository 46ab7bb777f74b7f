"""Starts Ray privately, checks what its cluster can run, and clears it away."""
