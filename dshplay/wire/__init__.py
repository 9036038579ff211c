"""Running dshplay's code in another Python: as another user, or on another host."""
