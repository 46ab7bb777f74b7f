"""The tracked places of animals' body parts."""

from coop_analysis.readers.poses.formats import MIN_CONFIDENCE, read_poses

__all__ = ["MIN_CONFIDENCE", "read_poses"]
