"""A harness home on the stage: its profiles, rows, bundles and checks."""
