"""Moved."""

from coop_analysis.readers.tables.names import name_key as name_key
from coop_analysis.readers.tables.numbers import is_number as is_number
from coop_analysis.readers.tables.numbers import read_numbers as read_numbers
from coop_analysis.readers.tables.rows import iter_rows as iter_rows
