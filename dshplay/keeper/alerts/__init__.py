"""Alerts: noticing what needs a person, and delivering word of it once."""
