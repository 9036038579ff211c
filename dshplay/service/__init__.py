"""The harness as a service: its definition, its processes and the way to its keeper."""
