"""Finding, stopping and starting a harness: one driver for a process of ours, one for the Desktop application."""
