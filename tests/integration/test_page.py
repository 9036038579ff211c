"""The controls in the harness's page, in Chromium: on a phone with touch, and on a desktop.

The scenes share one harness and one tab for each screen. Those marked slow also look at each state in both themes and
both languages, with axe-core.
"""

import base64
import json
import os
import re
import signal
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support import tool
from support.live import Live
from support.model import REFUSE, bash, call, say
from support.page import SCREENS, Page
from support.power import fired
from support.site import Site

from dshplay.protocol.scope import Depth, Scope
from dshplay.service.keeper_client import Client
from dshplay.system.locks import Lock

quick_on_a_phone = pytest.mark.slow_but("phone")
only_on_a_phone = pytest.mark.parametrize("shared_page", ["phone"], indirect=True)
RULES = "{drain_timeout: 6s, max_age: 0s}"
# Stands in for logind, and carries nothing out.
BUSCTL = """#!/bin/sh
case "$*" in
  *CanReboot*) echo '{"data": ["challenge"]}' ;;
  *ListInhibitors*) echo '{"data": [[]]}' ;;
  *) exit 1 ;;
esac
"""
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


def policy(live):
    """Shutdown and sleep note their names, and then run the file `effect`. Reboot is left to logind."""
    script = f"cd {live.cwd}; echo $0 0 >> fired; test ! -e effect || . ./effect"
    commands = {action: ["sh", "-c", script, action] for action in ("shutdown", "sleep")}
    return f"- dsh_power_policy: {json.dumps({'commands': commands, 'grace': 270, 'only_on_success': True})}\n"


@pytest.fixture(scope="module")
def live(tmp_path_factory, harnesses):
    live = Live(Site(tmp_path_factory.mktemp("page"), harnesses))
    busctl = live.site.write("bin/busctl", BUSCTL)
    busctl.chmod(0o755)
    live.site.env["PATH"] = f"{busctl.parent}{os.pathsep}{live.site.env['PATH']}"
    try:
        api = live.start(policy(live), RULES).api
        workspace = api.call("workspace/create", request={"path": str(live.cwd)})["workspace"]["workspaceId"]
        api.call("session/create", request={"workspaceId": workspace, "sessionId": "chat"})
        schedule = call("schedule_create", title="<b>Report</b>", prompt="Report", after_seconds=7200)
        live.prompt("chat", "hello", schedule, say())
        live.until(lambda: live.model.finished("hello"))
        yield live
    finally:
        live.close()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"))


@pytest.fixture(scope="module", params=SCREENS)
def shared_page(request, browser, live):
    page = Page(browser, live, request.param).log_in()
    yield page
    page.context.close()


@pytest.fixture
def page(request, shared_page, live):
    page = shared_page
    page.is_thorough = bool(request.node.get_closest_marker("slow"))
    for name in ("go", "fired", "effect", "marks"):
        live.file(name).unlink(missing_ok=True)
    yield page
    power(live, "cancel")
    live.go()
    live.settled()
    if page.panel.is_visible():
        page.tab.keyboard.press("Escape")
    page.shows_power("off")
    assert page.errors == []


def power(live, verb, **arm):
    """What `dshplay power` asks of the keeper."""
    with Client.connect(live.layout) as keeper:
        return keeper.ask("power", verb=verb, **arm)


def begin_work(live, step=None):
    """Sets the session to work until `live.go()`."""
    asked = len(live.model.of("chat"))
    live.prompt("chat", "work", step or say(until=live.file("go").exists))
    live.until(lambda: len(live.model.of("chat")) > asked)


def start_countdown(page, action="shutdown", grace=270):
    power(page.live, "arm", action=action, grace=grace, even_if_idle=True)
    expect(page.countdown.get_by_role("timer")).to_be_visible()


@contextmanager
def reloading(page):
    with page.tab.expect_event("load"):
        yield
    expect(page.dot).not_to_have_attribute("data-state", re.compile("connecting|restarting|offline|no-keeper"))


# The panel


@quick_on_a_phone
def test_the_new_session_screen_shows_the_state_and_a_waiting_arm_that_can_be_cancelled(page, live):
    page.press(page.tab.get_by_role("button", name="New session").last)
    expect(page.tab.get_by_role("button", name="Choose workspace")).to_be_visible()
    power(live, "arm", action="sleep")
    expect(page.dot).to_have_accessible_name("Harness: Online")
    expect(page.power_icon).to_have_accessible_name("Power: sleep is armed")
    page.press(page.power_icon)
    expect(page.panel).to_contain_text("Nothing happens until new work has begun")
    page.inspect("armed-while-idle")
    page.press_button(page.panel, "Cancel")
    expect(page.panel).to_contain_text("Sleep was cancelled")
    assert live.status()["power"]["state"] == "off"


@quick_on_a_phone
def test_the_panel_fits_and_closes_in_three_ways_and_the_focus_returns(page):
    page.open_session()
    for close in (lambda: page.tab.keyboard.press("Escape"), lambda: page.press_button(page.panel, "Close")):
        page.press(page.power_icon)
        expect(page.panel.get_by_role("radio", name="Shut down")).to_be_focused()
        close()
        expect(page.panel).to_be_hidden()
        expect(page.power_icon).to_be_focused()
    page.press(page.power_icon)
    page.inspect("online")
    page.press(page.tab.get_by_role("tab", name="Chat"))
    expect(page.panel).to_be_hidden()


@quick_on_a_phone
def test_a_refused_permission_is_shown_whole_in_the_form(page, live):
    page.press(page.power_icon)
    page.press(page.panel.get_by_role("radio", name="Reboot"))
    page.press_button(page.panel, "Arm")
    refusal = page.panel.get_by_role("alert")
    expect(refusal).to_contain_text(re.compile("does not let this user reboot.*playbooks/power-permission.yml"))
    expect(refusal).to_be_in_viewport(ratio=1)
    page.inspect("refused", is_thorough=True)
    assert live.status()["power"]["state"] == "off"


@quick_on_a_phone
def test_the_armed_icon_shows_the_arm_and_changing_the_grace_keeps_the_rest(page, live):
    page.open_session()
    if page.screen == "desktop":
        page.press_button(page.tab, "Open right sidebar")
    begin_work(live)
    power(live, "arm", action="sleep", grace=120, deadline=3600)
    page.shows_power("armed")
    for _ in range(3):  # whatever appears, none of it is under the finger
        page.press(page.power_icon)
    expect(page.panel).to_contain_text("The machine sleeps 2 min after all work has finished.")
    expect(page.panel).to_contain_text(re.compile(r"At .*\d:\d\d.* it sleeps even if work is still running"))
    expect(page.panel).to_contain_text("Waiting for the model’s answer in “An answer.”")
    expect(page.panel.get_by_role("radio", name="Sleep")).to_be_checked()
    expect(page.panel.get_by_label("Countdown")).to_have_value("120")
    page.inspect("armed")
    page.panel.get_by_label("Countdown").select_option("300")
    page.press_button(page.panel, "Update")
    expect(page.panel).to_contain_text("The machine sleeps 5 min after")
    expect(page.panel).to_contain_text("even if work is still running")
    assert [live.status()["power"][key] for key in ("state", "action", "grace")] == ["waiting", "sleep", 300]


@pytest.mark.slow
def test_a_session_s_header_has_the_controls_while_the_sidebar_is_out_of_sight(page):
    page.open_session()
    in_header = page.tab.get_by_role("banner").get_by_role("button", name="Harness: Online")
    hiding = page.tab.add_style_tag(content=":is([data-place=rail], [data-place=sidebar]) { display: none !important }")
    page.press(in_header)
    expect(page.panel).to_be_visible()
    page.inspect("from-header")
    hiding.evaluate("style => style.remove()")
    expect(in_header).to_be_hidden()


# The countdown


@quick_on_a_phone
def test_the_keyboard_arms_and_new_work_stops_the_countdown_and_escape_cancels_it(page, live):
    page.open_session()
    page.power_icon.focus()
    page.tab.keyboard.press("Enter")
    expect(page.panel.get_by_role("option")).to_have_count(6)
    expect(page.panel.get_by_role("radio", name="Shut down")).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        page.tab.keyboard.press(key)
    expect(page.countdown.get_by_role("timer")).to_contain_text(re.compile(r"[34]:\d\d"))
    expect(page.countdown).to_contain_text("<b>Report</b>")
    page.inspect("countdown-and-panel")
    page.composer.focus()
    expect(page.panel).to_be_hidden()
    page.composer.click(trial=True)  # the rest of the page can still be used
    page.inspect("countdown")
    begin_work(live)
    page.shows_power("armed")
    expect(page.countdown).to_be_hidden()
    live.go()
    expect(page.countdown).to_be_visible()
    page.tab.keyboard.press("Escape")
    page.shows_power("off")
    expect(page.composer).to_be_focused()


@quick_on_a_phone
def test_the_countdown_and_its_cancel_are_on_top_of_the_settings(page, live):
    page.press_button(page.tab, "Account menu")
    page.press(page.tab.get_by_role("menuitem", name="Settings"))
    settings = page.tab.locator("[role=dialog][aria-modal=true]")
    expect(settings).to_be_visible()
    start_countdown(page)
    page.inspect("over-settings")
    page.press_button(page.countdown, "Cancel")  # Playwright presses nothing that is covered
    expect(page.countdown).to_be_hidden()
    assert live.status()["power"]["state"] == "off"
    expect(settings.and_(page.tab.locator(":focus-within"))).to_be_visible()
    page.tab.keyboard.press("Escape")
    expect(settings).to_be_hidden()


@quick_on_a_phone
def test_a_cancel_without_a_network_says_so_and_is_sent_again(page, live):
    start_countdown(page)
    page.context.set_offline(True)
    try:
        page.press_button(page.countdown, "Cancel")
        expect(page.countdown).to_contain_text("The cancel has not reached the host")
        page.inspect("cancel-retried")
        assert live.status()["power"]["state"] == "counting"
    finally:
        page.context.set_offline(False)
    expect(page.countdown).to_be_hidden()
    assert live.status()["power"]["state"] == "off" and not fired(live)


@pytest.mark.slow
def test_a_cancel_reaches_a_keeper_that_was_away(page, live):
    start_countdown(page)
    live.end(live.status()["keeper"]["pid"])
    page.press_button(page.countdown, "Cancel")
    expect(page.countdown).to_contain_text("The cancel has not reached the host")
    expect(page.countdown).to_be_hidden()
    assert power(live, "status")["state"] == "off" and not fired(live)


@pytest.mark.slow
def test_a_deadline_is_counted_down_to_although_work_goes_on(page, live):
    begin_work(live)
    power(live, "arm", action="shutdown", grace=300, deadline=240)
    expect(page.countdown).to_contain_text("The deadline is near")
    expect(page.countdown.get_by_role("timer")).to_contain_text(re.compile(r"[23]:\d\d|4:00"))
    page.inspect("deadline")


@pytest.mark.slow
def test_the_drain_after_a_deadline_can_still_be_cancelled(page, live):
    begin_work(live, live.long_call("work"))
    live.until(live.marks)
    power(live, "arm", action="shutdown", deadline=0)
    expect(page.countdown).to_contain_text("Waiting for the tool call bash")
    page.press_button(page.countdown, "Cancel")
    live.until(lambda: not live.status()["power"]["acting"])
    assert not fired(live)


@pytest.mark.slow
def test_an_arm_that_a_failed_task_calls_off_says_so(page, live):
    power(live, "arm", action="sleep")
    live.prompt("chat", "failing", REFUSE)
    expect(page.notices).to_contain_text("Sleep was called off")
    expect(page.notices).to_contain_text("The task in “An answer.” ended in an error")
    page.inspect("called-off")
    page.press_button(page.notices, "Dismiss")
    expect(page.notices).to_have_count(0)


@quick_on_a_phone
def test_an_action_that_fails_is_shown_until_it_is_dismissed(page, live):
    live.file("effect").write_text("echo out of order >&2; exit 3")
    power(live, "arm", action="shutdown", grace=0, even_if_idle=True)
    page.shows_power("failed")
    expect(page.notices).to_contain_text(re.compile("Shutdown failed.*out of order"))
    page.inspect("action-failed")
    page.press_button(page.notices, "Dismiss")
    expect(page.notices).to_have_count(0)
    assert live.status()["power"]["state"] == "off"


@pytest.mark.slow
def test_a_host_that_falls_silent_at_the_end_of_the_countdown_is_said_to_have_gone(page, live):
    pid = live.status()["pid"]
    live.file("effect").write_text(f"kill -STOP {pid}")
    try:
        start_countdown(page, "sleep", grace=4)
        expect(page.countdown).to_have_attribute("data-phase", "gone")
        expect(page.countdown).to_contain_text("gone to sleep")
        expect(page.countdown.get_by_role("button")).to_have_text(["Dismiss"])
        expect(page.countdown.get_by_role("timer")).to_have_count(0)
        page.shows_state("offline")
        page.press(page.power_icon)
        expect(page.panel).to_contain_text("gone to sleep")
        expect(page.panel.get_by_role("button", name="Cancel")).to_have_count(0)
        page.inspect("gone")
    finally:
        os.kill(pid, signal.SIGCONT)
    page.shows_state("online")
    expect(page.countdown).to_be_hidden()


# The harness


def write_draft(page):
    page.open_session()
    page.composer.fill(page.live.model.script("draft"))
    picture = {"name": "picture.png", "mimeType": "image/png", "buffer": base64.b64decode(PIXEL)}
    minutes = {"name": "minutes.txt", "mimeType": "text/plain", "buffer": b"Agreed."}
    page.tab.locator("input[type=file]").set_input_files([picture, minutes, minutes | {"name": "wrong.txt"}])
    page.tab.get_by_role("button", name="Remove file wrong.txt").press("Enter")


def send_whole_draft(page):
    live, attachments = page.live, page.tab.get_by_role("group", name="Pending attachments")
    expect(attachments.get_by_role("button", name="Remove")).to_have_count(2)
    asked = len(live.model.of("chat"))
    page.press_button(page.tab, "Send message")
    said = live.until(lambda: live.model.of("chat")[asked:])[0].said
    prompt = next(each for each in reversed(said) if "#draft#" in each)
    assert "minutes.txt" in prompt and "picture.png" in prompt and "wrong.txt" not in prompt


@quick_on_a_phone
def test_the_dot_only_opens_the_panel_whose_restart_reloads_once_and_keeps_the_draft(page, live):
    write_draft(page)
    before, loads = live.status()["boot_id"], len(page.loads)
    page.press(page.dot)
    expect(page.panel.get_by_role("heading").first).to_have_text("Online")
    assert [live.status()[key] for key in ("state", "boot_id")] == ["online", before]
    with reloading(page):
        page.press_button(page.panel, "Restart")
        expect(page.dot).to_have_accessible_name("Harness: Restarting")
    send_whole_draft(page)
    page.press(page.dot)
    expect(page.panel).to_contain_text("Last restart")
    for _ in range(2):
        page.tab.wait_for_event("response", lambda response: response.url.endswith("/__dsh_health"))
    assert len(page.loads) == loads + 1 and live.status()["boot_id"] != before


@pytest.mark.slow
def test_a_restart_with_a_broken_patch_says_why_and_the_fix_until_the_repair(page, live):
    patch = live.layout.home_patch
    whole = patch.read_bytes() if patch.exists() else b"[]\n"
    patch.write_text("- id: agent-default-model\n\tconfig: {}\n")
    try:
        page.press(page.dot)
        page.press_button(page.panel, "Restart")
        expect(page.dot).to_have_accessible_name("Harness: Did not restart")
        expect(page.panel.get_by_role("alert")).to_contain_text(
            re.compile(r"tab.*line 2 of .*cordis.patch.yml.*spaces")
        )
        page.inspect("broken-patch")
        page.tab.keyboard.press("Escape")
        expect(page.notices).to_contain_text("The harness did not restart")
        page.inspect("broken-patch-notice")
    finally:
        patch.write_bytes(whole)
    page.shows_state("online")
    expect(page.notices).to_have_count(0)


@pytest.mark.slow
def test_a_restart_behind_a_long_call_says_what_it_waits_for_and_that_it_gave_up(page, live):
    begin_work(live, live.long_call("work"))
    page.press(page.dot)
    page.press_button(page.panel, "Restart")
    expect(page.panel.get_by_role("listitem")).to_have_text("the tool call bash in “An answer.”")
    page.inspect("draining")
    failure = re.compile("gave up waiting for the tool call bash in “An answer.”.*drain_timeout")
    expect(page.panel.get_by_role("alert")).to_contain_text(failure)
    page.inspect("drain-timed-out")
    live.go()
    expect(page.panel).to_contain_text("you can try again")


@pytest.mark.slow
@only_on_a_phone
def test_a_draft_is_whole_also_if_the_harness_reloads_its_plugins_before_we_notice(page, live):
    write_draft(page)
    page.tab.route("**/__dsh_health", lambda route: route.abort())  # as in a tab whose timers are throttled
    live.kill()
    expect(page.tab.get_by_role("group", name="Pending attachments")).to_be_hidden()
    with reloading(page):
        page.tab.unroute("**/__dsh_health")
    send_whole_draft(page)


@pytest.mark.slow
@only_on_a_phone
def test_a_browser_that_cannot_store_the_attachments_names_them(page, live):
    page.tab.evaluate("() => { indexedDB.open = () => { throw new Error('refused') } }")
    write_draft(page)
    with reloading(page):
        live.kill()
    expect(page.notices).to_contain_text("could not store picture.png, minutes.txt.")
    expect(page.composer).to_have_text("#draft#")
    page.inspect("files-lost")
    page.composer.clear()
    page.press_button(page.notices, "Dismiss")


@pytest.mark.slow
@pytest.mark.parametrize(
    "scope", [None, Scope(depth=Depth.STEPS), Scope(frozenset({"bash"}))], ids=["all work", "steps", "one tool"]
)
def test_a_paused_agent_s_session_says_why(page, live, scope):
    page.open_session()
    as_a_run = Lock(live.layout.state / "lock")
    live.until(as_a_run.try_acquire)
    try:
        with Client.connect(live.layout) as keeper:
            keeper.ask("drain", why="a change", timeout=None, force=False, scope=scope and scope.to_wire())
            live.prompt("chat", "parked", bash("true"))
            expect(page.pause_note).to_contain_text("A change is being applied")
            page.shows_state("changing")
            page.inspect("paused")
    finally:
        as_a_run.release()
    expect(page.pause_note).to_be_hidden()


@pytest.mark.slow
@only_on_a_phone
def test_held_work_is_listed_and_resumed(page, live):
    page.open_session()
    begin_work(live, live.long_call("work"))
    live.until(live.marks)
    with reloading(page):
        live.kill()
    expect(page.pause_note).to_contain_text("interrupted too long ago")
    page.inspect("held")
    page.press(page.dot)
    expect(page.panel.get_by_role("heading").first).to_have_text("Work is held")
    page.inspect("held-panel")
    asked = len(live.model.of("chat"))
    page.press_button(page.panel, "Resume “An answer.”")
    page.shows_state("online")
    live.until(lambda: len(live.model.of("chat")) > asked)


@pytest.mark.slow
@only_on_a_phone
def test_the_panel_shows_a_change_that_was_undone_and_one_that_degrades(page, live):
    page.press(page.dot)
    assert live.apply("- dsh_row: {id: session-title-llm, disabled: true}\n- command: 'false'", rc=1)["rolled_back"]
    expect(page.panel).to_contain_text("Failed, and was undone")
    accepting = "vars: {dsh_accept: [missing-credential]}"
    try:
        live.apply("- dsh_credential: {name: DEEPSEEK_API_KEY, state: absent}", play=accepting)
        expect(page.dot).to_have_accessible_name("Harness: Degraded")
        expect(page.panel.get_by_role("alert")).to_contain_text(re.compile("has no key.*dsh_credential"))
        expect(page.panel).to_contain_text("Applied")
        page.inspect("degraded")
    finally:
        live.apply("- dsh_credential: {name: DEEPSEEK_API_KEY, value: any-key}")
    page.shows_state("online")


@pytest.mark.slow
def test_a_chinese_browser_gets_chinese_even_if_a_file_fails_to_load_at_first(browser, live):
    page = Page(browser, live, "desktop", locale="zh-CN")
    page.tab.route("**/chinese.mjs", lambda route: route.abort(), times=1)
    page.log_in().press(page.power_icon)
    page.press_button(page.panel, "预约")
    expect(page.countdown).to_contain_text("主机即将关机")
    page.press_button(page.countdown, "取消")
    expect(page.panel).to_contain_text("已取消关机")
    page.context.close()
