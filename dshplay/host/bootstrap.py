"""Sent on the command line to a Python that has nothing of ours: unpack the code if it came along, then run it.

It must start on any Python, to say that the version is too old.
"""

import os
import sys

NEEDS_CODE = 75


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("dshplay needs Python 3.10 or later, and this is " + sys.version.split()[0])
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    root = os.path.expanduser(os.environ.get("DSHPLAY_STORE") or data + "/dshplay")
    code = os.path.join(root, "code", sys.argv[1])
    sent = sys.stdin.buffer.readline().strip()
    if not os.path.isdir(code):
        if not sent:
            sys.stdin.buffer.read()
            sys.exit(NEEDS_CODE)
        import base64
        import hashlib
        import io
        import shutil
        import tempfile
        import zipfile

        bundle = zipfile.ZipFile(io.BytesIO(base64.b64decode(sent)))
        each = (name.encode() + hashlib.sha256(bundle.read(name)).digest() for name in bundle.namelist())
        if hashlib.sha256(b"".join(each)).hexdigest()[:24] != sys.argv[1]:
            sys.exit("dshplay's code was damaged on the way")
        try:
            os.makedirs(root, 0o700, exist_ok=True)
            os.makedirs(os.path.dirname(code), 0o700, exist_ok=True)
            unpacked = tempfile.mkdtemp(dir=os.path.dirname(code))
            try:
                bundle.extractall(unpacked)
                os.rename(unpacked, code)
            finally:
                shutil.rmtree(unpacked, ignore_errors=True)
        except OSError as error:
            if not os.path.isdir(code):
                sys.exit("dshplay cannot keep its code in " + root + ": " + str(error.strerror))
    os.utime(code)  # for pruning
    sys.path.insert(0, code)
    from dshplay.host.wire import serve_standard_streams

    serve_standard_streams()


if __name__ == "__main__":
    main()
