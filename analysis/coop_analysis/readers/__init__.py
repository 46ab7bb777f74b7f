"""Readers of a lab's own files. Each gives arrays, or a DataError that names the cause."""
