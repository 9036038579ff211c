"""A keeper can die between doing a thing and saying so."""

from types import SimpleNamespace

import pytest

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.run import keeper_commands
from dshplay.service import keeper_session
from dshplay.service.keeper_client import Client, KeeperGone
from dshplay.service.keeper_session import KeeperSession


class DyingKeeper:
    """Carries out every call, and loses the answers to those in `loses`, each once."""

    def __init__(self):
        self.done, self.loses, self.is_dead = [], [], False

    def reach(self, *_):
        self.is_dead = False
        return self

    def ask(self, call, patience, **args):
        if self.is_dead:
            raise KeeperGone
        self.done.append((call, args))
        if call in self.loses:
            self.loses.remove(call)
            raise KeeperGone
        return {"pid": 7} if call == "status" else {}

    def close(self):
        pass

    def times(self, call):
        return sum(name == call for name, _ in self.done)


@pytest.fixture
def keeper(monkeypatch):
    made = DyingKeeper()
    monkeypatch.setattr(Client, "reach", made.reach)
    return made


@pytest.fixture
def session(tmp_path):
    return KeeperSession(Layout(tmp_path), lambda _: None)


ONCE = ["power", "restart", "resume", "take_plays", "launch", "terminate", "restart_application", "added_later"]


@pytest.mark.parametrize("call", ONCE)
def test_a_call_that_acts_is_not_sent_twice(keeper, session, call):
    keeper.loses = [call]
    with pytest.raises(Problem, match="may or may not have been carried out"):
        session.ask(call)
    assert keeper.times(call) == 1


def test_a_keeper_that_died_earlier_does_not_cost_the_one_try(keeper, session):
    session.await_ready(0)
    keeper.is_dead = True
    session.ask("power", verb="now")
    assert keeper.times("power") == 1


@pytest.mark.parametrize("call", ["status", "rows", "health", "drain", "reload"])
def test_a_harmless_call_is_made_again(keeper, session, call):
    keeper.loses = [call, call]
    session.ask(call)
    assert keeper.times(call) == 3


def test_a_release_is_made_again_without_its_missions(keeper, session):
    keeper.loses = ["release"]
    session.release("a test", {"s": "go on"})
    assert [args["missions"] for call, args in keeper.done if call == "release"] == [{"s": "go on"}, {}]


def test_the_application_s_process_tells_whether_it_has_restarted(keeper, session, monkeypatch):
    keeper.loses = ["restart_application"]
    monkeypatch.setattr(keeper_session.processes, "is_alive", lambda pid: False)
    assert session.restart_application() and keeper.times("restart_application") == 1


@pytest.mark.parametrize(("pid_after", "restarts"), [(8, 1), (7, 2)])
def test_a_restart_is_asked_for_again_only_if_none_has_happened(keeper, tmp_path, monkeypatch, pid_after, restarts):
    def status(_layout):
        pid = pid_after if keeper.times("restart") else 7
        return {"pid": pid, "keeper": {}, "state": "online", "boot_id": "b"}

    keeper.loses = ["restart"]
    monkeypatch.setattr(keeper_commands, "read_service", lambda _: SimpleNamespace(profile="web"))
    monkeypatch.setattr(keeper_commands, "_WORKER_START", 0)
    monkeypatch.setattr(keeper_commands.service_status, "status", status)
    monkeypatch.setattr(keeper_commands.processes, "descends_from", lambda *_: False)
    assert keeper_commands.restart(Layout(tmp_path), print, False, None, None)["pid"] == pid_after
    assert keeper.times("restart") == restarts
