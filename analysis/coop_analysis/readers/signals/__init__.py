"""Neural signals, as arrays of frames by cells."""

from coop_analysis.readers.signals.arrays import companion_files
from coop_analysis.readers.signals.formats import SignalFile, read_signal

__all__ = ["SignalFile", "companion_files", "read_signal"]
