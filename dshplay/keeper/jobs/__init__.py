"""Restarts, recoveries and deferred plays, which the keeper runs as processes of their own."""
