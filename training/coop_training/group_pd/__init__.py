"""The group dilemma under RLlib."""
