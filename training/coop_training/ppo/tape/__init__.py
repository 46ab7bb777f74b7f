"""A module's loss and gradients, traced once from torch and then run as compiled code."""
