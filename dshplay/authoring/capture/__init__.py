"""Writes a playbook, or a whole project, that reproduces an existing home."""
