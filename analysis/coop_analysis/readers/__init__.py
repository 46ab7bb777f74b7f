"""Readers of labs' files. `events`, `poses` and `signals` each build on `tables`, and not on each other."""
