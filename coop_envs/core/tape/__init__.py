"""Arithmetic on float32 arrays, written down once as instructions and then run without Python."""
