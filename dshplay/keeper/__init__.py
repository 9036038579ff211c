"""One small process per managed home. It outlives the harness and any caller, and owns every policy."""
