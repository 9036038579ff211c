"""Restarts, recoveries, rollbacks and deferred plays, each of which the keeper runs in a worker process."""
