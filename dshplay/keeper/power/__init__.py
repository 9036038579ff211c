"""Sleeping, shutting down and rebooting when the work has finished, and staying awake until then."""
