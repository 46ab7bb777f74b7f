"""Simulated sessions and cohorts with planted effects, which `coop example` writes."""
