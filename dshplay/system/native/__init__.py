"""What differs between operating systems. Each of the three names has the same functions everywhere."""

import sys

WINDOWS = sys.platform == "win32"

if sys.platform == "win32":
    from dshplay.system.native import windows_files as filesystem
    from dshplay.system.native import windows_processes as process_table
    from dshplay.system.native import windows_programs as launcher
else:
    from dshplay.system.native import posix_files as filesystem
    from dshplay.system.native import posix_programs as launcher

    if sys.platform == "darwin":
        from dshplay.system.native import macos_processes as process_table
    else:
        from dshplay.system.native import linux_processes as process_table

__all__ = ["WINDOWS", "filesystem", "launcher", "process_table"]
