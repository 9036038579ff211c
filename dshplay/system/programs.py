"""Running other programs: always an argument list, always with a deadline."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import IO, NamedTuple

from dshplay.errors import Problem
from dshplay.system.native import launcher

MAX_OUTPUT = 16 << 20  # of each stream
_CHUNK = 1 << 16
_PROMPT_WINDOW = 1 << 14
_LONGEST_WAIT = 40 * 86400  # Windows cannot wait much longer in one call


class Finished(NamedTuple):
    rc: int
    stdout: str
    stderr: str
    is_cut: bool = False  # the output was longer than MAX_OUTPUT, and this is its end

    def tail(self, lines: int = 15) -> str:
        return "\n".join((self.stdout + self.stderr).strip().splitlines()[-lines:])


class _Output:
    """The end of a stream, however long it gets."""

    def __init__(self) -> None:
        self._chunks: deque[bytes] = deque()
        self._size = 0
        self.is_cut = False

    def add(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._size += len(chunk)
        while self._size > MAX_OUTPUT:
            self._size -= len(self._chunks.popleft())
            self.is_cut = True

    def read_all(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(_CHUNK):
                self.add(chunk)

    def text(self) -> str:
        content = b"".join(self._chunks)
        if self.is_cut:  # from a whole line on, since half a secret could not be masked
            content = content[content.find(b"\n", 0, _CHUNK) + 1 or _CHUNK :]
        return content.decode(errors="replace").replace("\r\n", "\n")


def _write_all(pipe: IO[bytes], content: bytes) -> None:
    with suppress(OSError), pipe:  # the program need not read it
        rest = memoryview(content)
        while rest:
            rest = rest[pipe.write(rest[:_CHUNK]) :]


def run(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    inherit: bool = True,
    cwd: Path | None = None,
    stdin: str = "",
    timeout: float | None = 900,
) -> Finished:
    """Run a program to its end. `env` is added to our own environment, or stands alone without `inherit`."""
    import subprocess  # start-up cost, as is the next
    import threading

    pipe, environment = subprocess.PIPE, {**(os.environ if inherit else {}), **(env or {})}
    given = stdin.replace("\n", os.linesep).encode(errors="replace")
    try:
        process = launcher.start(argv, env=environment, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
    except OSError as error:
        raise Problem(
            f"cannot run {argv[0]}: {error.strerror}: {error.filename or cwd or argv[0]}", "check its path and mode"
        ) from None
    except ValueError as error:
        raise Problem(f"cannot run {argv[0]!r}: {error}", "check its arguments and its environment") from None
    assert process.stdin and process.stdout and process.stderr
    stdout, stderr = _Output(), _Output()
    jobs: list[Callable[[], object]] = [
        partial(_write_all, process.stdin, given),
        partial(stdout.read_all, process.stdout),
        partial(stderr.read_all, process.stderr),
        process.wait,
    ]
    threads = [threading.Thread(target=job, daemon=True) for job in jobs]
    deadline = time.monotonic() + (_LONGEST_WAIT if timeout is None else min(timeout, _LONGEST_WAIT))
    try:
        for thread in threads:
            thread.start()
        for thread in threads[1:]:
            thread.join(max(0, deadline - time.monotonic()))
            if thread.is_alive():
                raise Problem(f"{argv[0]} did not finish within {timeout or _LONGEST_WAIT:g} s")
    except BaseException:
        launcher.kill(process.pid)
        process.wait()
        raise
    texts = (each.text().replace("\r", "\n") for each in (stdout, stderr))
    return Finished(process.returncode, next(texts), next(texts), stdout.is_cut or stderr.is_cut)


def converse(
    argv: list[str], responses: Mapping[str, list[str]], *, env: Mapping[str, str], cwd: Path, timeout: float
) -> Finished:
    """Run a program at a terminal, and answer each prompt that matches a pattern. A single answer is repeated."""
    import pexpect  # not on Windows

    answers = {
        re.compile(key, re.DOTALL): cycle(each) if len(each) == 1 else iter(each) for key, each in responses.items()
    }
    deadline, output, unanswered = time.monotonic() + min(timeout, _LONGEST_WAIT), _Output(), ""
    try:
        # No echo, so that an answer does not come back in the output.
        with (
            pexpect.spawn(
                argv[0],
                argv[1:],
                cwd=str(cwd),
                env=os.environ | env,
                echo=False,
                encoding="utf-8",
                codec_errors="replace",
            ) as child,
            suppress(pexpect.EOF),
        ):
            while (left := deadline - time.monotonic()) > 0:
                if prompts := [found for pattern in answers if (found := pattern.search(unanswered))]:
                    prompt = min(prompts, key=re.Match.start)
                    if (answer := next(answers[prompt.re], None)) is None:
                        raise Problem(f"{argv[0]} asked '{prompt[0]}' more often than it has answers", "add one")
                    child.sendline(answer)
                    unanswered = unanswered[prompt.end() :]
                else:
                    text = child.read_nonblocking(_CHUNK, left)
                    output.add(text.encode())
                    unanswered = unanswered[-_PROMPT_WINDOW:] + text
            raise pexpect.TIMEOUT("")
    except pexpect.TIMEOUT:
        raise Problem(
            f"{argv[0]} did not finish within {timeout:g} s", "check that each prompt has an answer"
        ) from None
    except (pexpect.ExceptionPexpect, OSError, ValueError):
        raise Problem(f"cannot run {argv[0]} in {cwd}", "check its path and mode") from None
    return Finished(
        -child.signalstatus if child.signalstatus else child.exitstatus or 0, output.text(), "", output.is_cut
    )


def which(name: str, path: Path | None = None) -> Path | None:
    import shutil

    found = shutil.which(name, path=path)
    return Path(found).absolute() if found else None
