"""The real plays, executor and keeper, over a simulated clock, processes, sockets and harness."""
