"""Imports a library without compiling the regular expressions that it defines, until each is used.

PyYAML compiles patterns at import that few runs use. One, in its reader, costs a tenth of a whole run.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_compile = re.compile


class _LazyPattern:
    def __init__(self, *args: Any, **options: Any) -> None:
        self._args, self._options = args, options

    def __getattr__(self, name: str) -> Any:
        found = getattr(_compile(*self._args, **self._options), name)
        setattr(self, name, found)
        return found


@contextmanager
def lazy_patterns(*modules: str) -> Iterator[None]:
    """While this lasts, `re.compile` gives the named modules a stand-in, and all others the real thing."""

    def compile_later(*args: Any, **options: Any) -> Any:
        is_lazy = sys._getframe(1).f_globals.get("__name__") in modules
        return _LazyPattern(*args, **options) if is_lazy else _compile(*args, **options)

    re.compile = compile_later
    try:
        yield
    finally:
        re.compile = _compile
