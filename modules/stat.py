import hashlib
import os
import stat
import time
from typing import Literal

from dshplay.api import BadArgument, Host, Module, Result, arg, as_written, describe_file

_RIGHTS = [right + who for who in ("usr", "grp", "oth") for right in "rwx"]
_BITS = {name: 0o400 >> place for place, name in enumerate(_RIGHTS)} | {"isuid": stat.S_ISUID, "isgid": stat.S_ISGID}
_SPECIAL = {"issock": stat.S_ISSOCK, "isfifo": stat.S_ISFIFO, "isblk": stat.S_ISBLK, "ischr": stat.S_ISCHR}


def _access(mode: int, uid: int, gid: int) -> Result:
    """What this user may do. The system cannot be asked, since the file may only be staged."""
    if os.name == "nt" or os.geteuid() == 0:
        rights = 6 | bool(mode & 0o111)
    else:
        rights = mode >> (6 if uid == os.geteuid() else 3 if gid in (os.getegid(), *os.getgroups()) else 0)
    return {"readable": bool(rights & 4), "writeable": bool(rights & 2), "executable": bool(rights & 1)}


class Stat(Module):
    """Tell what is at a path, as the tasks before it have left it.

    The result's `stat` has `exists`, and if so `isreg`, `isdir`, `islnk`, `mode`, `uid`, `gid`, `pw_name`,
    `gr_name`, `size`, `mtime`, `checksum`, `lnk_target`, `lnk_source`, `readable`, `writeable`, `executable`, `isuid`,
    `isgid`, `issock`, `isfifo`, `isblk`, `ischr`, and each right from `rusr` to `xoth`.

    ```yaml
    - stat: {path: ~/work}
      register: work
    ```
    """

    path: str = arg("The path on the host.", aliases=("dest", "name"))
    follow: bool = arg("Tell of what a link points to.", default=False)
    get_checksum: bool = arg("Read a file, for its checksum.", default=True)
    checksum_algorithm: Literal["md5", "sha1", "sha256", "sha512"] = arg("Which checksum.", default="sha1")
    get_mime: bool = arg("Only false.", default=False)
    get_attributes: bool = arg("Only false.", default=False)

    def check(self) -> None:
        for name in (name for name in ("get_mime", "get_attributes") if getattr(self, name)):
            raise BadArgument(name, f"`{name}` can only be false", "run `file` or `lsattr` with `command`")

    def run(self, host: Host) -> Result:
        path = host.path(self.path)
        entry, about = host.stat(path, self.follow), describe_file(host, path, self.follow)
        if entry.kind == "absent":
            return {"stat": {"exists": False}}
        mode = int(about["mode"], 8)
        found: Result = {name: about[name] for name in ("mode", "size", "uid", "gid")}
        found |= {
            "exists": True,
            "path": as_written(host, self.path),
            "pw_name": about["owner"],
            "gr_name": about["group"],
        }
        found |= {name: bool(mode & bit) for name, bit in _BITS.items()}
        found |= {"isreg": entry.kind == "file", "isdir": entry.kind == "directory", "islnk": entry.kind == "link"}
        found |= _access(mode, about["uid"], about["gid"])
        stored = host.location(path) if entry.data is None and entry.kind != "link" else None
        status = stored.stat() if stored and stored.exists() else None
        found["mtime"] = status.st_mtime if status else time.time()
        found |= {name: bool(status and is_kind(status.st_mode)) for name, is_kind in _SPECIAL.items()}
        if entry.kind == "link":
            found |= {"lnk_target": entry.target, "lnk_source": str(host.resolve(path))}
        if entry.kind == "file" and self.get_checksum and found["readable"]:
            found["checksum"] = hashlib.new(self.checksum_algorithm, host.read(path) or b"").hexdigest()
        return {"stat": found}
