"""What a keeper that runs for months keeps is bounded."""

import logging

from support import eventually

from dshplay.harness.layout import Layout
from dshplay.keeper import harness_log, masking, process


def test_the_log_of_a_harness_that_is_never_restarted_is_cut_while_it_writes(benches):
    bench = benches()
    log, login = bench.layout.log, b"dsh web: http://127.0.0.1:3080/?token=t\n"
    with log.open("ab", buffering=0) as output:
        output.write(login + b"an old line\n" * (harness_log.LIMIT // 12) + b"the last line\n")
        rotated = eventually(lambda: next(log.parent.glob("harness.log.1"), None))
        output.write(b"a new line\n")
    assert log.read_bytes() == login + b"a new line\n"
    end = rotated.read_bytes()
    assert end.startswith(b"an old line\n") and end.endswith(b"the last line\n") and len(end) < harness_log.LIMIT
    assert not rotated.stat().st_mode & 0o077


def test_the_keeper_s_log_stays_private_when_it_is_rotated(tmp_path):
    handler = process._PrivateLog(tmp_path / "keeper.log", maxBytes=20, backupCount=1)
    for _ in range(5):
        handler.emit(logging.makeLogRecord({"msg": "a line of the log"}))
    handler.close()
    assert {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {
        "keeper.log": 0o600,
        "keeper.log.1": 0o600,
    }


def test_only_the_newest_of_the_replaced_keys_are_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(masking, "_REPLACED_KEPT", 2)
    secrets, keys = masking.HomeSecrets(Layout(tmp_path)), [f"hunter2-number-{number}" for number in range(4)]
    for key in keys:
        (tmp_path / ".env").write_text(f"OLD_TOKEN=never-replaced\nNEW_TOKEN={key}\n")
        assert key not in secrets.mask(key)
    shown = secrets.mask(" ".join([*keys, "never-replaced"])).split()
    assert [word for word in shown if "-" in word] == keys[:1]
