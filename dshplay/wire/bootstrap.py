"""Sent on the command line to a Python that has nothing of ours: ask for the code if it is not here, then run it.

It must start on any Python 3, to say that the version is too old.
"""

import gc
import os
import sys


def receive(root: str, code: str, mark: str) -> None:
    import binascii
    import hashlib
    import pickle
    import zlib
    from importlib.util import MAGIC_NUMBER

    print(mark + '{"event": "needs code", "bytecode": "' + MAGIC_NUMBER.hex() + '"}', flush=True)
    checksum, _, sent = sys.stdin.buffer.readline().partition(b" ")
    packed = binascii.a2b_base64(sent)
    if hashlib.sha256(packed).hexdigest().encode() != checksum:
        sys.exit("dshplay's code was damaged on the way")
    unpacked = code + "." + os.urandom(4).hex()
    try:
        os.makedirs(root, 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(code), 0o700, exist_ok=True)
        files = pickle.loads(zlib.decompress(packed))
        for directory in sorted({os.path.dirname(name) for name in files}):
            os.makedirs(os.path.join(unpacked, directory), exist_ok=True)
        for name, content in files.items():
            with open(os.path.join(unpacked, name), "wb", buffering=0) as file:
                if file.write(content) < len(content):
                    raise OSError(0, "No space left on device")
        os.rename(unpacked, code)
    except OSError as error:
        import shutil

        shutil.rmtree(unpacked, ignore_errors=True)
        if not os.path.isdir(code):  # otherwise another run was first
            sys.exit("dshplay cannot keep its code in " + root + ": " + str(error.strerror))


def load() -> None:
    """Import what a play needs."""
    import dshplay.api
    import dshplay.run.play
    import dshplay.run.server  # noqa: F401


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("dshplay needs Python 3.10 or later, and this is " + sys.version.split()[0])
    gc.set_threshold(100000)  # imports make many objects and no garbage
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    root = os.path.expanduser(os.environ.get("DSHPLAY_STORE") or data + "/dshplay")
    digest, mark, *idle_seconds = sys.argv[1:]
    code = os.path.join(root, "code", digest)
    request = None
    if not os.path.isdir(code):
        request = sys.stdin.buffer.readline()
        receive(root, code, mark)
    os.utime(code)  # for pruning
    sys.path.insert(0, code)
    if idle_seconds and sys.platform == "linux":
        from dshplay.wire.standby import use_standby

        if use_standby(root, code, int(idle_seconds[0]), load, may_hand_over=request is None):
            request = None  # this is a later session, with a request of its own
    from dshplay.run.server import serve_standard_streams

    serve_standard_streams(request or sys.stdin.buffer.readline())


if __name__ == "__main__":
    main()
