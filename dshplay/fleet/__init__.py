"""Reaching hosts, and rolling a play across them."""
