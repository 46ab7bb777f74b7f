"""Moved."""

from coop_analysis.readers.events.session_order import LARGEST_NUMBER as LARGEST_NUMBER
from coop_analysis.readers.events.session_order import date_keys as date_keys
from coop_analysis.readers.events.session_order import natural as natural
