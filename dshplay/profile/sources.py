"""Turning what a task says of a package into what the manifest should name.

A local package is kept in the profile as a tarball named by its content. So a change is noticed whatever its
version says, and the profile does not depend on the controller's files.
"""

from __future__ import annotations

import base64
import hashlib
import io
import re
from collections.abc import Callable

from dshplay.errors import Problem
from dshplay.harness.layout import ARCHIVES
from dshplay.language.arguments import BadArgument
from dshplay.language.plan import Upload
from dshplay.system import programs

_DOWNLOAD_WAIT = 120


def is_git(source: str) -> bool:
    return re.match(r"git[+:@]|github:|(?:https?|ssh|file)://[^#]*\.git(?:#|$)", source) is not None


def is_remote(source: str) -> bool:
    return is_git(source) or source.startswith(("https://", "http://"))


def parse_checksum(checksum: str) -> tuple[str, bytes]:
    """Read a checksum: `sha256:HEX`, bare SHA-256 hex, or npm's `sha512-BASE64`."""
    if found := re.fullmatch(r"(?i)(?:(sha256):)?([0-9a-f]{64})|(sha512):([0-9a-f]{128})", checksum):
        return "sha512" if found[3] else "sha256", bytes.fromhex(found[2] or found[4])
    if found := re.fullmatch(r"(sha256)-([\w+/]{43}=)|(sha512)-([\w+/]{86}==)", checksum):
        return found[1] or found[3], base64.b64decode(found[2] or found[4])
    raise BadArgument("checksum", "this is not a checksum", "write sha256:HEX, or sha512-BASE64 as npm prints it")


def verify(content: bytes, checksum: str | None) -> None:
    if checksum:
        algorithm, wanted = parse_checksum(checksum)
        if (found := hashlib.new(algorithm, content).digest()) != wanted:
            raise BadArgument(
                "checksum", f"the tarball's checksum is {algorithm}:{found.hex()}", "check that it is the right file"
            )


def archive_spec(name: str, digest: str) -> str:
    return f"file:{ARCHIVES}/{name.lstrip('@').replace('/', '-')}-{digest[:16]}.tgz"


def local(name: str, upload: Upload) -> tuple[str, Callable[[], bytes]]:
    if (content := upload.content) is not None:
        return archive_spec(name, hashlib.sha256(content).hexdigest()), lambda: content
    listing = [(file, file in upload.executable, hashlib.sha256(data).digest()) for file, data in upload.files.items()]
    return archive_spec(name, hashlib.sha256(repr(listing).encode()).hexdigest()), lambda: _pack(upload)


def _pack(upload: Upload) -> bytes:
    import gzip
    import tarfile

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in upload.files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size, member.mode = len(content), 0o755 if name in upload.executable else 0o644
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), 6, mtime=0)


def download(url: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_DOWNLOAD_WAIT) as response:
            content: bytes = response.read()
    except (OSError, HTTPException, ValueError) as error:
        raise Problem(f"cannot download {url}: {error}", "check the address", rule="unavailable") from None
    return content


def git_parts(source: str) -> tuple[str, str]:
    """Split a source into the address that git takes, and the ref."""
    address, _, ref = source.removeprefix("git+").partition("#")
    address = re.sub(r"^github:(.*?)(?:\.git)?$", r"https://github.com/\1.git", address)
    return re.sub(r"^(\w+@[^:/]+):", r"ssh://\1/", address), ref or "HEAD"


def git_spec(source: str) -> str:
    """Pin a git source to the commit that its ref names now."""
    address, ref = git_parts(source)
    if not re.fullmatch(r"[0-9a-f]{40}", ref):
        finished = programs.run(
            ["git", "ls-remote", "--", address, ref, f"{ref}^{{}}"],
            env={"GIT_TERMINAL_PROMPT": "0"},
            timeout=_DOWNLOAD_WAIT,
        )
        commits = {name: commit for commit, _, name in (line.partition("\t") for line in finished.stdout.splitlines())}
        found = [
            commits[name]
            for name in (f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", ref)
            if name in commits
        ]
        if not found:
            reason = finished.tail(3) if finished.rc else "it has no such branch or tag"
            raise Problem(
                f"cannot find {ref} in {address}: {reason}",
                "name a branch, a tag or a full commit after #",
                rule="unavailable" if finished.rc else "",
            )
        ref = found[0]
    return f"{address if address.startswith('git:') else 'git+' + address}#{ref}"


def registry_settings(name: str, registry: str | None, token: str | None) -> tuple[tuple[str, str], ...]:
    """Make the lines for the profile's .npmrc. A registry serves a scope or all, never one package."""
    if registry is None:
        return ()
    address = registry.rstrip("/") + "/"
    key = f"{name.partition('/')[0]}:registry" if name.startswith("@") else "registry"
    return ((key, address), *([(f"{address.partition(':')[2]}:_authToken", token)] if token else []))
