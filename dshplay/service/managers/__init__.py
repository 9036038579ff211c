"""The service managers that can run a harness and its keeper."""
