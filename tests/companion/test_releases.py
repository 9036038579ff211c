"""The companion on the npm layout, as it is and altered as later releases are."""

import json
import sys

import pytest
from support import npm_layout
from support.live import CONTINUE, Mix
from support.model import bash, call, say
from support.npm_layout import run_on_npm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the copy is made from the Linux executable")
LATER = {
    "moved-templates": npm_layout.MOVED_TEMPLATES,
    "subagents-by-child-only": npm_layout.SUBAGENTS_BY_CHILD_ONLY,
    "server-demands-login": npm_layout.SERVER_DEMANDS_LOGIN,
}
OTHER_HOOKS = ("tools/execute", "approval/request", "agent/created", "agent/inbox/claimed", "session/event")


@pytest.mark.parametrize(
    "alterations",
    [
        pytest.param(LATER.values(), id="all-three"),
        pytest.param([], id="unaltered", marks=pytest.mark.slow),
        *(pytest.param([each], id=name, marks=pytest.mark.slow) for name, each in LATER.items()),
    ],
)
def test_a_restart_loses_nothing_and_the_routes_are_the_owner_s(live, alterations):
    mix, before = Mix(run_on_npm(live, *alterations).start()), live.status()
    live.while_draining("restart")
    mix.check(clean=True)
    after = live.status()
    assert after["boot_id"] != before["boot_id"] and not after["cannot"]
    assert json.loads(live.api.request("GET", "/api/launcher/status")[2])["bootId"] == after["boot_id"]
    assert live.api.request("GET", "/api/launcher/status", Cookie="")[0] == 401
    assert json.loads(live.api.request("GET", "/__dsh_health", Cookie="")[2]) == {"token": after["boot_id"]}


@pytest.mark.parametrize("hook", ["llm/stream", *(pytest.param(each, marks=pytest.mark.slow) for each in OTHER_HOOKS)])
@pytest.mark.slow
def test_a_missing_hook_is_named_and_no_work_is_cut(live, hook):
    run_on_npm(live, npm_layout.without_hook(hook)).start(rules="{drain_timeout: 2s}").goal("goal", say(0.1))
    before = live.status()
    assert f"the {hook} hook" in live.run("status").stdout
    assert f"the {hook} hook" in live.run("restart", rc=1).stderr
    live.goes_on("goal")
    assert live.status()["boot_id"] == before["boot_id"] and not live.model.cut


@pytest.mark.slow
def test_an_idle_harness_that_lacks_a_hook_can_be_restarted(live):
    run_on_npm(live, npm_layout.without_hook("llm/stream")).start(rules="{drain_timeout: 5s}").session("done")
    live.settled()
    before = live.status()
    live.run("restart")
    assert live.status()["boot_id"] != before["boot_id"]


@pytest.mark.slow
def test_a_subagent_that_could_not_be_resumed_is_let_finish(live):
    run_on_npm(live, npm_layout.NO_SUBAGENT_PROMPT).start()
    child = live.model.script("child", live.long_call("child"), bash("echo second >> marks"))
    live.session("parent", call("subagent", description="child", prompt=child))
    live.until(live.marks)
    assert "subagents.prompt" in live.while_draining("restart")
    assert live.marks() == ["child-began", "child-ended", "second"] and live.model.finished("child")
    assert not live.model.heard(live.model.of(script="child")[0].session, CONTINUE)
    live.until(lambda: "finished and will do no further work" in live.model.of("parent")[-1].history)


@pytest.mark.slow
def test_a_rewritten_patch_file_does_not_swap_the_running_companion(live):
    run_on_npm(live, npm_layout.PATCH_FILES_REREAD).start().goal("goal")
    overlay = live.layout.state / "companion.json"
    (patch,) = json.loads(overlay.read_text())
    patch["insert"][0]["config"]["upgraded"] = True
    patch["insert"].append({"id": "witness", "name": str(live.site.write("witness.mjs", "export function apply() {}"))})
    overlay.write_text(json.dumps([patch]))
    live.site.write(live.site.patch, live.site.patch.read_text() + "\n# this copy watches only this file\n")
    live.until(lambda: "witness" in live.api.rows())
    live.goes_on("goal")
    assert live.log().count("is here, as process") == 1 and "has gone" not in live.log()
    live.run("restart")
    live.goes_on("goal")
    assert not live.model.cut
