"""What differs between operating systems. Each of the three names has the same functions everywhere."""

import sys

WINDOWS = sys.platform == "win32"

if sys.platform == "win32":
    from dshplay.host.system import windows_files as filesystem
    from dshplay.host.system import windows_processes as process_table
    from dshplay.host.system import windows_programs as launcher
else:
    from dshplay.host.system import posix_files as filesystem
    from dshplay.host.system import posix_programs as launcher

    if sys.platform == "darwin":
        from dshplay.host.system import macos_processes as process_table
    else:
        from dshplay.host.system import linux_processes as process_table

__all__ = ["WINDOWS", "filesystem", "launcher", "process_table"]
