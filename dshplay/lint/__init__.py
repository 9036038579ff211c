"""Checking, rendering and capturing, without changing a host."""
