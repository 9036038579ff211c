"""This machine's disk, locks and processes, the same on every operating system."""
