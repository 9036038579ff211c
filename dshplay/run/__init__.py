"""What runs on a host at the controller's request: plays and commands."""
