"""Staged files: a view of the disk that can be changed without touching it."""
