"""Bringing interrupted work back after a restart or a crash."""
