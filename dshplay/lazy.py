"""Imports a library without the parts that few runs use, until one does.

PyYAML, Jinja and click compile patterns and import modules that together cost a tenth of a run that changes nothing.
"""

import importlib
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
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


class _LazyModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(importlib.import_module(self.__name__), name)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


@contextmanager
def lazy_imports(*modules: str) -> Iterator[None]:
    """While this lasts, `import` gives a stand-in for each of the named modules that is not loaded yet."""
    stand_ins = {name: _LazyModule(name) for name in modules if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        yield
    finally:
        for stand_in in stand_ins.values():
            stand_in.withdraw()
