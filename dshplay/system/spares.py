"""Telling a damaged state file from its whole spare copy, by the checksum that ends each."""

from __future__ import annotations

import json
import operator
import re
import zlib
from types import NoneType

# The last key of the file. Its value is the CRC-32 of all the bytes before the key.
CHECKSUM = "checksum"
_ENDING = re.compile(rb'"checksum": ?"([0-9a-f]{8})"\s*}\s*')

# The top-level keys of the files that dshplay 0.2.1 wrote, which have no checksum.
_UNCHECKED_KEYS: dict[tuple[type, ...], str] = {
    (bool,): "adopted enabled running contacted switched stopped restarted final desktop drained active awaited",
    (int, float): "format pid time last_scheduled strikes down",
    (str,): "profile manager workdir default_workdir version session play playbook backup why",
    (str, NoneType): "executable unit identity parent cwd goal mission not_on",
    (list,): "argv keeper changes rows self_restarts queue jobs approvals",
    (list, NoneType): "revive",
    (dict,): "declared env inherited keeper_env resume power last_restart restart_needed resumed",
    (dict, NoneType): "previous",
    (int, NoneType): "turn",
}


def with_checksum(text: bytes) -> bytes:
    """Add the checksum to the text of a JSON object that has at least one key."""
    before = text.removesuffix(b"}").rstrip() + b",\n "
    return before + f'"{CHECKSUM}": "{zlib.crc32(before):08x}"\n}}\n'.encode()


def is_verified(content: bytes) -> bool:
    """Whether the file has a checksum, and is as it was written."""
    start = content.rfind(f'"{CHECKSUM}"'.encode())
    ending = _ENDING.fullmatch(content, max(start, 0))
    return ending is not None and int(ending[1], 16) == zlib.crc32(content[:start])


def _parsed(content: bytes) -> dict[str, object] | None:
    try:
        state = json.loads(content)
    except (ValueError, RecursionError):
        return None
    if isinstance(state, list):  # the companion's overlay, whose form is the harness's
        return {"patches": state}
    return state if isinstance(state, dict) and "format" in state else None


def is_damaged(copy: bytes, whole: bytes) -> bool:
    """Whether a copy is surely damaged, and not just another version than `whole` while the two are being written."""
    return copy != whole and not is_verified(copy) and (is_verified(whole) or _parsed(copy) is None)


def _known_keys(state: dict[str, object]) -> int:
    return sum(
        key in state and type(state[key]) in types for types, keys in _UNCHECKED_KEYS.items() for key in keys.split()
    )


def whole_copy(first: bytes, spare: bytes | None) -> bytes | None:
    """The copy to believe. None if neither can be."""
    # Two that agree need no checksum: 0.2.1 keeps the old one when it rewrites a file.
    if spare is None or first == spare or is_verified(first):
        return first
    if is_verified(spare):
        return spare
    return _likelier_copy(first, spare)


def _likelier_copy(first: bytes, spare: bytes) -> bytes | None:
    """Choose between two that differ, of which no checksum holds."""
    first_state, spare_state = _parsed(first), _parsed(spare)
    if first_state is None or spare_state is None:
        readable, state = (first, first_state) if first_state else (spare, spare_state)
        return readable if state and CHECKSUM not in state else None
    if CHECKSUM in first_state and CHECKSUM in spare_state:
        return None
    if lead := _known_keys(first_state) - _known_keys(spare_state):
        return first if lead > 0 else spare
    # A crash between the two writes leaves two versions, and either will do. One changed letter could be in either.
    is_one_letter = len(first) == len(spare) and sum(map(operator.ne, first, spare)) == 1
    return None if is_one_letter else first
