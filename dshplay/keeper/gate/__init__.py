"""Draining: holding agents between model calls until nothing would be cut off."""
