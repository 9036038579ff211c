"""What the keeper and its callers agree on: its address, messages and policies."""
