"""The real keeper delivers alerts to real webhooks and commands, whatever those do."""

import json
import socket
import sys

import pytest
from support import eventually
from support.webhook import HANGS, TOKEN, Webhook

from dshplay.keeper.alerts import alerter, delivery, outbox
from dshplay.protocol.alerts import AlertPolicy, outbox_file, rollback_note
from dshplay.system import disk

ALERT = {"id": "one", "event": "rollback", "text": "naïve 変更"}


@pytest.fixture(autouse=True)
def _in_haste(monkeypatch):
    monkeypatch.setattr(alerter, "_TICK", 0.02)
    monkeypatch.setattr(outbox, "_FIRST_PAUSE", 0.01)
    monkeypatch.setenv("no_proxy", "*")


def tell_of_a_rollback(bench, number=1, text="it was rolled back"):
    disk.write_state(rollback_note(bench.layout, number), {"text": text})


def stored(bench):
    return disk.read_state(outbox_file(bench.layout))


def test_a_webhook_that_refuses_gets_the_same_alerts_in_order_once_it_works(benches, caplog):
    with Webhook(503) as hook:
        bench = benches({"alerts": {"url": hook.url}})
        tell_of_a_rollback(bench, 1, f"first, and {hook.url} is in it")
        tell_of_a_rollback(bench, 2, f"second, with /hooks/{TOKEN}")
        eventually(lambda: len(hook.attempts) > 1)
        assert stored(bench)["error"] == "the webhook answered with the status 503"
        hook.status = 200
        eventually(lambda: not stored(bench)["waiting"])
    first, second = hook.taken
    assert "first" in first["text"] and "second" in second["text"] and first["host"] == socket.gethostname()
    assert {each.headers["Idempotency-Key"] for each in hook.attempts[:-1]} == {first["id"]}
    assert hook.attempts[0].path == f"/hooks/{TOKEN}"
    assert TOKEN not in json.dumps(hook.taken) + caplog.text and stored(bench)["error"] is None


def test_a_webhook_that_hangs_holds_up_no_drain_and_no_restart(benches, monkeypatch):
    monkeypatch.setattr(delivery, "PATIENCE", 600)
    with Webhook(HANGS) as hook:
        bench = benches({"alerts": {"url": hook.url}}, manager="process", running=False)
        tell_of_a_rollback(bench)
        eventually(lambda: hook.attempts)
        bench.boot()
        assert bench.drain() == [] and bench.restart() == {} and bench.workers[0][0] == "restart"
        tell_of_a_rollback(bench, 2)
        eventually(lambda: len(stored(bench)["waiting"]) == 2)
        assert len(hook.attempts) == 1


def test_an_attempt_on_a_webhook_that_hangs_is_ended(monkeypatch):
    monkeypatch.setattr(delivery, "PATIENCE", 1)
    with Webhook(HANGS) as hook:
        failure = delivery.deliver(AlertPolicy(hook.url), ALERT)
    assert failure == delivery.Failure("the call of the webhook did not finish within 1 s")


def test_a_failure_says_why_without_the_address():
    with Webhook(302) as hook, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = hook.url, hook.url.replace(str(hook.server_port), str(closed.getsockname()[1]))
        redirected, refused = (delivery.deliver(AlertPolicy(url), ALERT).why for url in urls)
    assert redirected == "the webhook answered with the status 302"
    assert refused == "the webhook could not be reached: Connection refused"


def test_a_login_in_the_address_is_sent_as_basic_authentication():
    with Webhook() as hook:
        assert delivery.deliver(AlertPolicy(hook.url.replace("//", "//me:p%40ss@")), ALERT) is None
    assert hook.taken == [ALERT] and hook.attempts[0].headers["Authorization"] == "Basic bWU6cEBzcw=="


def test_only_a_status_that_blames_the_alert_lets_it_be_given_up():
    with Webhook(413) as too_large, Webhook(404) as gone:
        blamed = [delivery.deliver(AlertPolicy(hook.url), ALERT).blames_alert for hook in (too_large, gone)]
    assert blamed == [True, False]


def test_a_command_gets_the_alert_as_its_input_and_its_failure_is_told(tmp_path):
    script = "import sys; open(sys.argv[1], 'w').write(input()); sys.exit(sys.argv[2] or None)"
    command = [sys.executable, "-c", script, str(tmp_path / "got")]
    assert delivery.deliver(AlertPolicy(command=[*command, ""]), ALERT) is None
    assert json.loads((tmp_path / "got").read_text()) == ALERT
    assert delivery.deliver(AlertPolicy(command=[*command, "no mail"]), ALERT).why.endswith("exited with 1: no mail")
    assert "cannot run" in delivery.deliver(AlertPolicy(command=[str(tmp_path / "none")]), ALERT).why
