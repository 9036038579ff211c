import hashlib
import os
import time
from typing import Literal

from dshplay.api import Host, Module, Result, arg


class Stat(Module):
    """Tell what is at a path, as the tasks before it have left it.

    The result's `stat` has `exists`, and if so `isreg`, `isdir`, `islnk`, `mode`, `uid`, `gid`, `size`, `mtime`,
    `checksum`, `lnk_target`, `lnk_source`, `executable`, and each right from `rusr` to `xoth`.

    ```yaml
    - stat: {path: ~/work}
      register: work
    ```
    """

    path: str = arg("The path on the host.", aliases=("dest", "name"))
    follow: bool = arg("Tell of what a link points to.", default=False)
    get_checksum: bool = arg("Read a file, for its checksum.", default=True)
    checksum_algorithm: Literal["md5", "sha1", "sha256", "sha512"] = arg("Which checksum.", default="sha1")

    def run(self, host: Host) -> Result:
        path = host.path(self.path)
        entry = host.stat(path, self.follow)
        if entry.kind == "absent":
            return {"stat": {"exists": False}}
        mode = 0o777 if entry.kind == "link" else entry.mode
        rights = [right + who for who in ("usr", "grp", "oth") for right in "rwx"]
        found: Result = {name: bool(mode & 0o400 >> place) for place, name in enumerate(rights)}
        found |= {"exists": True, "path": str(path), "mode": f"{mode:04o}", "executable": bool(mode & 0o111)}
        found |= {"isreg": entry.kind == "file", "isdir": entry.kind == "directory", "islnk": entry.kind == "link"}
        found["uid"], found["gid"] = entry.owner or ((0, 0) if os.name == "nt" else (os.geteuid(), os.getegid()))
        stored = host.location(path) if entry.data is None and entry.kind != "link" else None
        if stored and stored.exists():
            found |= {"size": stored.stat().st_size, "mtime": stored.stat().st_mtime}
        else:
            found |= {"size": len(host.read(path) or b"") if entry.kind == "file" else 0, "mtime": time.time()}
        if entry.kind == "link":
            found |= {"lnk_target": entry.target, "lnk_source": str(host.resolve(path))}
        if entry.kind == "file" and self.get_checksum:
            found["checksum"] = hashlib.new(self.checksum_algorithm, host.read(path) or b"").hexdigest()
        return {"stat": found}
