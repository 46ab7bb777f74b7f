"""One run: its settings from a recipe, its description in a folder, and the simulation of a population."""
