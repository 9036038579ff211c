"""A state file that has a spare reads the same after any one fault in either copy."""

import json
import os

import pytest

from dshplay.errors import Problem
from dshplay.system import disk

STATE = {"session": "chat", "active": True, "strikes": 2, "queue": [{"text": "é", "checksum": "00000000"}]}


def with_one_fault(content):
    """Each byte changed in turn, each key missing, and each value of a wrong type."""
    for at, byte in enumerate(content.rstrip()):
        if not chr(byte).isspace():
            yield content[:at] + bytes([byte ^ 1]) + content[at + 1 :]
    stored = json.loads(content)
    for key in stored:
        yield json.dumps({name: value for name, value in stored.items() if name != key}).encode()
        yield json.dumps(stored | {key: {}}).encode()
    yield from (b"", b"[]", b"null", b"[" * 100_000, content[: len(content) // 2])


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    disk.write_state(tmp_path / "record.json", STATE, spared=True)
    return tmp_path / "record.json"


def without_checksum(path, state=STATE):
    """Write both copies as dshplay 0.2.1 did."""
    for each in (path, disk.spare(path)):
        each.write_text(json.dumps({"format": 1, **state}, indent=1) + "\n")
    return path.read_bytes()


def test_a_damaged_file_is_read_from_its_spare_and_mended_with_its_time_kept(path):
    whole = path.read_bytes()
    for content in with_one_fault(whole):
        path.write_bytes(content)
        os.utime(path, (1000, 1000))
        assert disk.read_state(path) == STATE, content
        assert (path.read_bytes(), path.stat().st_mtime) == (whole, 1000)


def test_a_damaged_spare_is_not_believed_and_is_mended(path):
    whole = path.read_bytes()
    for content in with_one_fault(whole):
        disk.spare(path).write_bytes(content)
        assert disk.read_state(path) == STATE
        disk.mend(path.parent)
        assert path.read_bytes() == disk.spare(path).read_bytes() == whole


@pytest.mark.parametrize("other", [(b"chat", b"chit"), (b"true", b"null"), (b"{", b"")])
def test_a_fault_in_each_copy_is_refused(path, other):
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b"chat", b"chap"))
    disk.spare(path).write_bytes(whole.replace(b"chat", b"chit").replace(*other))
    with pytest.raises(Problem, match="is damaged"):
        disk.read_state(path)


def test_a_program_that_knows_of_no_checksum_can_read_and_rewrite_the_file(path):
    stored = json.loads(path.read_bytes())
    assert stored.pop("format") == 1 and stored.items() > STATE.items()
    without_checksum(path, stored | {"strikes": 3})
    assert disk.read_state(path) == STATE | {"strikes": 3}


@pytest.mark.parametrize("copy", ["record.json", "record.json.spare"])
def test_a_file_without_a_checksum_is_read_rightly_or_refused(path, copy):
    for content in with_one_fault(without_checksum(path)):
        without_checksum(path)
        path.with_name(copy).write_bytes(content)
        try:
            assert disk.read_state(path) == STATE, content
        except Problem:
            # Nothing can tell which of two likely values was written.
            assert json.loads(content).keys() == {"format", *STATE}


def test_a_crash_between_the_two_writes_leaves_a_version_that_opens(path):
    older = without_checksum(path)
    without_checksum(path, STATE | {"queue": []})
    path.write_bytes(older)
    assert disk.read_state(path) == STATE
