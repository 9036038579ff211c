"""Running a harness: its definition, its managers, and switching it from one state to the next."""
