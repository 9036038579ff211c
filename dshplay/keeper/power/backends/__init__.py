"""Power on each operating system. All have the same names:

`epoch()`: the machine's boot, and how many seconds it has slept since.
`check_permission(action)`: raises if `act` would fail, and does nothing.
`act(action)`: carries it out, or raises.
`KEEP_AWAKE`: a command that blocks idle sleep until its input closes, so that it cannot outlive the keeper.
"""

import sys

if sys.platform == "win32":
    from dshplay.keeper.power.backends import windows as backend
elif sys.platform == "darwin":
    from dshplay.keeper.power.backends import macos as backend
else:
    from dshplay.keeper.power.backends import linux as backend

__all__ = ["backend"]
