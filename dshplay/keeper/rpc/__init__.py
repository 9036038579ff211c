"""The keeper's connections, and the calls that arrive on them."""
