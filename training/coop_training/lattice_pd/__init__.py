"""The lattice dilemma under RLlib."""
