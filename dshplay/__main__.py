"""Runs the `dshplay` command in a process of its own, which starts and ends as quickly as Python allows."""

import atexit
import gc
import os
import sys


def run() -> None:
    # A run is short, and its imports make many objects and no garbage. Not looking for any saves 2% of a quick one.
    gc.set_threshold(100_000)
    status: list[int] = []
    atexit.register(_end_at_once, status)  # the first to be registered runs last
    from dshplay.cli import main  # start-up cost: only after the above

    try:
        main()
    except SystemExit as end:
        status += [end.code] if isinstance(end.code, int) else []
        raise


def _end_at_once(status: list[int]) -> None:
    """Spare Python taking its modules apart, which is 3% of a quick run. All other exit handlers have run by now."""
    if status:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status[0])


if __name__ == "__main__":
    run()
