"""`coop analyze` for real animals."""
