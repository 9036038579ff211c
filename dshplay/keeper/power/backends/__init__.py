"""Power on each operating system. All have the same names:

`epoch()`: the machine's boot, and how many seconds it has slept since.
`check_permission(action)`: raises if `act` would fail, and does nothing.
`act(action)`: carries it out, or raises.
`sleep_locks()`: commands that each block idle sleep until their input closes, so that none outlives the keeper.
The first has to work; the others help where they can.
"""

import sys

if sys.platform == "win32":
    from dshplay.keeper.power.backends import windows as backend
elif sys.platform == "darwin":
    from dshplay.keeper.power.backends import macos as backend
else:
    from dshplay.keeper.power.backends import linux as backend

__all__ = ["backend"]
