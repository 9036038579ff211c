"""Run by path with the host's bare Python. The arguments `HOME` start the keeper, and `HOME JOB` one of its jobs."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[2]))
    if len(sys.argv) > 2:
        from dshplay.keeper.jobs.worker import run_job

        run_job(Path(sys.argv[1]), *sys.argv[2:])
    else:
        from dshplay.keeper.daemon import run_keeper

        run_keeper(Path(sys.argv[1]))
