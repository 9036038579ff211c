"""Finding what stops a harness working, by trial boots, and switching off just that."""
