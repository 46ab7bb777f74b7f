"""Event tables, which have a row for each event or a column of times for each animal."""

from coop_analysis.readers.events.sessions import EventTable, Session, read_events

__all__ = ["EventTable", "Session", "read_events"]
