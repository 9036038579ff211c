"""`dshplay serve`: the keeper and the harness under one foreground process, such as a container's first."""
