"""Taking staged files to a real home, and a running harness with them."""
