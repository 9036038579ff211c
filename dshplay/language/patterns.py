"""A playbook's regular expressions, which are stopped if they backtrack without end."""

from __future__ import annotations

import re
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from dshplay.language import limits
from dshplay.language.arguments import BadArgument


def compiled(pattern: str, ignorecase: bool = False, multiline: bool = False) -> re.Pattern[str]:
    return re.compile(pattern, (re.IGNORECASE if ignorecase else 0) | (re.MULTILINE if multiline else 0))


def check_pattern(argument: str, pattern: str | None) -> None:
    try:
        re.compile(pattern or "")
    except re.error as error:
        raise BadArgument(argument, f"'{pattern}' is not a valid pattern: {error}", "escape it with \\") from None


def _give_up(*_: object) -> None:
    message = f"this regular expression takes more than {limits.MAX_MATCH_SECONDS} s"
    raise limits.too_large(message, "remove a repetition inside a repetition, such as (a+)+")


@contextmanager
def in_time() -> Iterator[None]:
    """Limit the processor time. `re` cannot be stopped but by a signal, which Windows and other threads lack."""
    with ExitStack() as cleanup:
        with suppress(AttributeError, ValueError):
            cleanup.callback(signal.signal, signal.SIGVTALRM, signal.signal(signal.SIGVTALRM, _give_up))
            cleanup.callback(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
            signal.setitimer(signal.ITIMER_VIRTUAL, limits.MAX_MATCH_SECONDS)
        yield
