"""What runs on a host. Only the standard library and pure-Python packages may be imported here."""
