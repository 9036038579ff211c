"""The base of the enums whose values are written into files and messages."""

from enum import Enum


class Word(str, Enum):
    """Prints as its value, as Python 3.11's `StrEnum` does."""

    def __str__(self) -> str:
        return str(self.value)
