"""dshplay's side of the action. The build puts dshplay and its libraries into lib/."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if sys.version_info < (3, 15):
        sys.exit(f"Ansible must run on Python 3.15 or later, and this is {sys.version.split()[0]}")
    sys.path.insert(1, str(Path(__file__).with_name("lib")))
    from dshplay_action.play import main

    main()
