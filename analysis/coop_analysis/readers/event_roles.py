"""Moved."""

from coop_analysis.readers.events.roles import HEADERS as HEADERS
