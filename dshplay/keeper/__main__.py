"""Run by path with the host's bare Python. `HOME` starts the keeper, and `HOME KIND ...` a worker."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[2]))
    if len(sys.argv) > 2:
        from dshplay.keeper.workers.body import run_worker

        run_worker(Path(sys.argv[1]), *sys.argv[2:])
    else:
        from dshplay.keeper.process import run_keeper

        run_keeper(Path(sys.argv[1]))
