"""File modes as chmod takes them."""

import os
import re
from typing import NamedTuple

_CLAUSE = r"([ugoa]*)([-+=])([ugo]|[rwxXst]*)"
PATTERN = rf"(?:0o?)?[0-7]{{1,4}}|preserve|{_CLAUSE}(?:,{_CLAUSE})*"
_WHO = {"u": 0o4700, "g": 0o2070, "o": 0o1007, "a": 0o7777}
_SHIFTS = {"u": 6, "g": 3, "o": 0}
UMASK = os.umask(0o022)
os.umask(UMASK)


class Mode(NamedTuple):
    """Octal, or symbolic such as `u=rw,go-w`."""

    text: str

    def applied_to(self, current: int, is_directory: bool = False) -> int:
        if self.text[0].isdigit():
            return int(self.text, 8)
        for who, operator, letters in re.findall(_CLAUSE, self.text):
            rights = {"r": 0o444, "w": 0o222, "x": 0o111, "X": 0o111 if is_directory or current & 0o111 else 0}
            rights |= {"s": 0o6000, "t": 0o1000}
            rights |= {each: (current >> shift & 7) * 0o111 for each, shift in _SHIFTS.items()}
            mask = bits = 0
            for each in who or "a":
                mask |= _WHO[each]
            for letter in letters:
                bits |= rights[letter] & mask & ~(0 if who else UMASK)
            current = {"+": current | bits, "-": current & ~bits, "=": current & ~mask | bits}[operator]
        return current
