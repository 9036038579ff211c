"""The YAML dialect of the harness: reading it with positions, writing it, and editing it in place."""
