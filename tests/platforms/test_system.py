"""What dshplay needs of the operating system that the tests run on."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
import time

import pytest
from support import eventually

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.keeper.rpc import listener
from dshplay.protocol import address
from dshplay.service.keeper_client import Client
from dshplay.stage.entries import look
from dshplay.system import disk, locks, processes, programs
from dshplay.system.native import WINDOWS, process_table

PYTHON = getattr(sys, "_base_executable", sys.executable)  # on Windows, a venv's is only a launcher
AWKWARD = ["é 测", "a & echo b", "(c) ^|<>!x!", "100%", "", "ends\\"]


def test_a_process_is_seen_until_it_ends_and_is_not_disturbed(tmp_path):
    argv = [PYTHON, "-c", "input('up')", *AWKWARD]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(argv, cwd=tmp_path, env=os.environ | {"MARK": "é=1"}, **pipes) as child:
        child.stdout.read(2)
        assert child.pid in process_table.pids() and process_table.arguments(child.pid)[1:] == argv[1:]
        assert "MARK=é=1" in process_table.environment(child.pid) and tmp_path.samefile(
            process_table.directory(child.pid)
        )
        assert next(processes.ancestors(child.pid)) == os.getpid() and -1 < processes.age(child.pid) < 60
        assert processes.identity(child.pid) == processes.identity(child.pid) is not None
        child.communicate(b"\n")
        assert child.returncode == 0 and not processes.is_alive(child.pid)


@pytest.mark.skipif(WINDOWS, reason="it needs ps")
def test_what_macos_reads():
    from dshplay.system.native import macos_processes

    status = macos_processes.status(os.getpid())
    assert (status.parent, status.age) == (os.getppid(), pytest.approx(processes.age(os.getpid()), abs=3))
    assert os.getpid() in macos_processes.pids() and macos_processes.status(99_998 + 2**22) is None
    block = (3).to_bytes(4, sys.byteorder) + b"/bin/dsh\0\0\0\0dsh\0\0a b\0A=1\0B=\0\0\0ptr_munge=\0"
    assert macos_processes.split_launch(block) == (["dsh", "", "a b"], ["A=1", "B="])


def test_a_lock_ends_with_its_holder(tmp_path):
    path = tmp_path / "lock"
    hold = "import sys,pathlib; from dshplay.system.locks import Lock; lock = Lock(pathlib.Path(sys.argv[1])); lock.acquire(30, str); input()"
    with subprocess.Popen([sys.executable, "-c", hold, path], stdin=subprocess.PIPE) as holder:
        eventually(lambda: locks.is_held(path))
        assert not locks.Lock(path).try_acquire()
        holder.kill()
    lock = locks.Lock(path)
    lock.acquire(10, str)
    lock.release()
    assert not locks.is_held(path) and not path.exists()
    with locks.harness_lock(tmp_path / "file"):
        assert (tmp_path / "file.lock").read_bytes() == b"%d\n" % os.getpid()


def test_a_file_is_replaced_while_someone_reads_it_and_is_private(tmp_path):
    path = tmp_path / "folder" / "file"
    disk.make_private_directory(path.parent)
    disk.write_atomic(path, b"old")
    with path.open("rb") as reader:
        threading.Timer(0.5, reader.close).start()
        disk.write_atomic(path, b"new\n")
    assert path.read_bytes() == b"new\n" and os.listdir(path.parent) == ["file"]
    assert (look(path).mode, look(path.parent).mode) == (0o600, 0o700)


def test_a_timeout_ends_a_program():
    started = time.monotonic()
    with pytest.raises(Problem, match="did not finish"):
        programs.run([PYTHON, "-c", "import time; time.sleep(60)"], timeout=1)
    assert time.monotonic() - started < 30


@pytest.mark.skipif(not WINDOWS, reason="for Windows")
def test_a_cmd_shim_is_found_and_its_arguments_stay_text(tmp_path):
    (tmp_path / "shim.cmd").write_text(f'@"{PYTHON}" -c "import sys; print(ascii(sys.argv[1:]))" %*\n')
    env, words = {"PATH": str(tmp_path)}, [word for word in AWKWARD if word.isascii()]
    assert programs.run(["shim", *words], env=env).stdout.strip() == ascii(words)
    for word in ('a" & echo b', "%PATH%", "a\nb"):
        with pytest.raises(Problem, match="is a cmd script"):
            programs.run(["shim", word], env=env)


def test_on_a_port_each_side_must_show_its_secret(tmp_path, monkeypatch):
    layout = Layout(tmp_path)
    disk.make_private_directory(layout.state)
    monkeypatch.setattr(address, "has_socket_file", lambda _: False)

    def visit():
        with Client.connect(layout) as client:
            assert client.ask("pid") == os.getpid()
        record = disk.read_state(address.port_record(layout))
        with socket.create_connection(("127.0.0.1", record["port"])) as stranger:
            stranger.sendall(b"1" * (address.SECRET_LENGTH + address.PID_LENGTH))
            assert stranger.recv(100) == b""
        disk.write_state(address.port_record(layout), record | {"answer": "0" * address.SECRET_LENGTH})
        assert Client.connect(layout) is None

    async def serve():
        server = await listener.listen(layout, lambda peer: peer.listen(lambda _: lambda caller: caller.pid))
        await asyncio.to_thread(visit)
        server.close()

    asyncio.run(serve())
