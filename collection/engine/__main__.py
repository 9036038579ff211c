"""dshplay's side of the action. The build puts dshplay and its libraries into lib/."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(1, str(Path(__file__).with_name("lib")))
    from dshplay_action.play import main

    main()
