"""What a restart does to background jobs, persistent shells and terminals."""

import re
import signal

import pytest
from support import CURRENT, OLDER
from support.model import bash, call

RESET = "has reset your persistent shells and terminals"
BOTH = pytest.mark.parametrize("version", [CURRENT, pytest.param(OLDER, marks=pytest.mark.slow)])
UNTIL_GO = "until test -e go; do sleep 0.1; done"


def job_ids(live, session):
    """As the model was told them, oldest first."""
    found = re.findall(r"\b(?:bash|workflow)-(?:[0-9a-f]{16}|\d+)\b", live.model.of(session)[-1].history)
    return list(dict.fromkeys(found))


def answer_to(live, session, name, step):
    """The result of one tool call, as the model gets it."""
    live.prompt(session, name, step)
    live.until(lambda: live.model.finished(name))
    return live.model.of(script=name)[-1].history.rpartition(f"#{name}#")[2]


def restart_that_waits_for(live, text):
    restart = live.site.start("restart")
    live.until(lambda: restart.poll() is not None or text in " ".join(live.status().get("waiting_for", ())))
    live.go()
    output = "".join(restart.communicate())
    assert restart.returncode == 0 and text in output, output
    return output


def start_minimal(live, name, *steps):
    live.api.call("session/create", request={"cwd": str(live.cwd), "sessionId": name, "agentPreset": "minimal"})
    live.prompt(name, name, *steps)
    live.until(lambda: live.model.finished(name))


@BOTH
def test_a_job_s_result_is_read_after_the_restart_that_waited_for_it(live, version):
    live.site.version = version
    early = bash("echo early-$((6*7)); echo warned-$((1+1)) >&2; exit 3", run_in_background=True)
    late = bash(f"echo late-$((6*8)); {UNTIL_GO}; echo last-$((6*9))", run_in_background=True)
    live.start().session("jobs", early, late)
    live.until(lambda: live.model.finished("jobs") and live.model.heard("jobs", "finished [status"))
    live.while_draining("restart")
    live.settled()
    first, second = job_ids(live, "jobs")
    answer_to(live, "jobs", "another", bash("true", run_in_background=True))
    listed = answer_to(live, "jobs", "listed", call("job_list"))
    assert first in listed and second in listed and len(job_ids(live, "jobs")) == 3
    read = answer_to(live, "jobs", "first", call("job_output", job_id=first))
    assert all(text in read for text in ("early-42", "warned-2", "exit code: 3"))
    read = answer_to(live, "jobs", "second", call("job_output", job_id=second, wait=True))
    assert "late-48" in read and "last-54" in read
    assert "no new output" in answer_to(live, "jobs", "again", call("job_output", job_id=second))
    live.session("stranger")
    assert "late-48" not in answer_to(live, "stranger", "peek", call("job_output", job_id=second))
    live.until(lambda: len([*live.layout.state.glob("work/carryover/*/*.json")]) == 1)


@pytest.mark.slow
def test_an_unread_workflow_result_outlasts_a_crash_and_a_restart_and_wakes_nobody(live):
    script = f"await agent({live.model.script('child')!r}); return 'flow-' + 6 * 7"
    flow = call("workflow", script=script, meta={"name": "flow", "description": "flow"}, run_in_background=True)
    live.start().session("flows", flow)
    live.until(lambda: live.model.heard("flows", "finished [status"))
    live.settled()
    requests = len(live.model.of("flows"))
    live.kill(signal.SIGKILL)
    live.run("restart")
    live.settled()
    assert len(live.model.of("flows")) == requests
    assert "flow-42" in answer_to(live, "flows", "read", call("job_output", job_id=job_ids(live, "flows")[0]))


@pytest.mark.slow
@pytest.mark.parametrize("version", [CURRENT, OLDER])
def test_a_job_that_is_not_waited_for_leaves_its_output_so_far(live, version):
    live.site.version = version
    live.start(rules="{ignore_jobs: ['*sleep 600']}")
    live.session("server", bash("echo port-$((6*7)); sleep 600", run_in_background=True))
    live.until(lambda: live.model.finished("server"))
    live.run("restart")
    live.until(lambda: live.model.heard("server", "was cut off"))
    read = answer_to(live, "server", "read", call("job_output", job_id=job_ids(live, "server")[0]))
    assert "port-42" in read and "status: killed" in read


@pytest.mark.slow
@pytest.mark.parametrize("version", [CURRENT, OLDER])
def test_keeping_a_result_takes_nothing_from_the_running_harness(live, version):
    live.site.version = version
    live.start().session("jobs", bash("echo kept-$((6*7))", run_in_background=True))
    live.until(lambda: [*live.layout.state.glob("work/carryover/*/job-*.json")] and live.model.finished("jobs"))
    read = answer_to(live, "jobs", "read", call("job_output", job_id=job_ids(live, "jobs")[0]))
    assert read.count("kept-42") == 1
    live.until(lambda: not [*live.layout.state.glob("work/carryover/*/job-*.json")])


@BOTH
def test_a_command_in_a_persistent_shell_is_waited_for_and_the_agent_is_told_of_the_reset(live, version):
    live.site.version = version
    live.start()
    live.site.write("build.sh", f"{UNTIL_GO}; echo built >> marks; echo size-$((6*7))")
    start_minimal(live, "builds", call("bash", command="sh build.sh &"))
    start_minimal(live, "idles", call("bash", command="cd /; export KEPT=1"))
    output = restart_that_waits_for(live, "`sh build.sh` in builds")
    assert "idles" not in output and live.marks() == ["built"]
    live.settled()
    assert len(live.model.of("idles")) == 2 and not live.status()["cannot"]
    for session in ("builds", "idles"):
        live.prompt(session, f"{session}_next")
        live.until(lambda session=session: live.model.finished(f"{session}_next"))
        assert any(RESET in text for text in live.model.of(script=f"{session}_next")[0].said)
    assert live.model.heard("builds", "size-42") == 1
    answer_to(live, "idles", "later", call("bash", command="true"))
    assert live.model.heard("idles", RESET) == 1


@pytest.mark.slow
def test_an_agent_cut_off_by_a_crash_hears_of_its_shell_before_its_next_step(live):
    live.start()
    live.api.call("session/create", request={"cwd": str(live.cwd), "sessionId": "busy", "agentPreset": "minimal"})
    live.prompt(
        "busy", "busy", call("bash", command="cd /"), call("bash", command=f"touch {live.file('began')}; sleep 60")
    )
    live.until(live.file("began").exists)
    live.kill(signal.SIGKILL)
    live.until(lambda: live.model.finished("busy"))
    live.settled()
    assert len(live.model.of("busy")) == 3 and live.model.heard("busy", RESET) == 1


@pytest.mark.slow
def test_only_the_terminals_that_were_open_are_named_and_an_ignored_command_is_not_waited_for(live):
    terminals = "- dsh_bundle: {name: '@deepseek-ai/dsh-experimental-terminal-bundle'}"
    live.start(terminals, rules="{ignore_jobs: ['sleep 600'], drain_timeout: 20s}")
    steps = [
        *(call("terminal_open", type="shell", name=name) for name in ("closed", "server")),
        call("terminal_close", sessionId="pty-1"),
        call("terminal_send", sessionId="pty-2", text="sleep 600"),
    ]
    live.session("terminals", *steps)
    live.until(lambda: live.model.finished("terminals"))
    live.run("restart")
    live.until(lambda: live.model.heard("terminals", "`sleep 600` was cut off"))
    assert live.model.heard("terminals", f"{RESET}: pty-2 (server).") == 1


@pytest.mark.slow
def test_a_command_in_a_person_s_terminal_is_waited_for(live):
    live.env["SHELL"] = "/bin/bash"
    live.site.write("build.sh", f"touch began; {UNTIL_GO}; echo built >> marks")
    live.site.write(live.site.user / ".bashrc", "test -e build.sh && sh build.sh\n")
    live.start().session("page")
    live.api.call("terminal/create", agentId="page", request={"id": "one", "cols": 80, "rows": 24})
    live.until(live.file("began").exists)
    restart_that_waits_for(live, "`sh build.sh` in page")
    assert live.marks() == ["built"]
    assert RESET not in answer_to(live, "page", "next", bash("true")) and not live.model.heard("page", RESET)
