import json
import os

import pytest
from playwright.sync_api import expect, sync_playwright
from support import tool
from support.model import call, say
from support.power import fired, policy

ROUTES = [
    ("POST", "/power-task/arm"),
    ("POST", "/power-task/cancel"),
    ("GET", "/power-task/state"),
    ("GET", "/power-task/debug"),
    ("GET", "/api/launcher/status"),
    ("POST", "/api/launcher/restart"),
]


def test_routes(live):
    api = live.start(policy(live, grace=0)).api
    for method, path in ROUTES:
        refusals = [
            api.request(method, path, **headers)[0]
            for headers in ({"Cookie": ""}, {"Host": "evil.example"}, {"Origin": "http://evil.example"})
        ]
        assert refusals == [401, 403, 403], path
    before = live.status()
    assert (before["state"], before["power"]["state"]) == ("online", "off")

    def ask(method, path, body=None, **headers):
        status, _, content = api.request(method, path, body, **headers)
        return status, json.loads(content)

    assert ask("GET", "/__dsh_health", Cookie="") == (200, {"token": before["boot_id"]})
    assert ask("GET", "/power-task/arm")[0] == 405
    assert [
        ask("POST", "/power-task/arm", body)[0]
        for body in ({"sessionId": "nobody"}, {"action": "explode"}, {"graceSeconds": "x"}, [])
    ] == [400] * 4
    armed = ask("POST", "/power-task/arm", {"action": "restart", "graceSeconds": 0})[1]
    assert [armed[key] for key in ("state", "action", "graceSeconds")] == ["counting", "reboot", 15]
    assert ask("GET", "/power-task/debug")[1]["armed"] == [None]
    assert ask("POST", "/power-task/cancel")[1]["state"] == "off"
    assert ask("POST", "/api/launcher/restart")[0] == 202
    live.reborn(before)
    assert not fired(live)


@pytest.mark.parametrize(("scheme", "locale"), [("light", "en-US"), ("dark", "zh-CN")])
@pytest.mark.slow_but("light")
def test_the_controls_in_chromium(live, scheme, locale):
    power, arm, cancel, dismiss = (
        ("Power after the task", "Arm", "Cancel", "Dismiss")
        if locale == "en-US"
        else ("任务完成后的电源操作", "启用", "取消", "关闭")
    )
    api = live.start(policy(live)).api
    workspace = api.call("workspace/create", request={"path": str(live.cwd)})["workspace"]["workspaceId"]
    api.call("session/create", request={"workspaceId": workspace, "sessionId": "chat"})
    live.prompt(
        "chat", "hello", call("schedule_create", title="<b>Report</b>", prompt="Report", after_seconds=7200), say()
    )
    live.until(lambda: live.model.finished("hello"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=tool("chromium")).new_page(color_scheme=scheme, locale=locale)
        loads = []
        page.on("load", lambda _: loads.append(1))
        page.add_init_script("Object.defineProperty(navigator, 'onLine', {get: () => true})")
        page.goto(live.site.run("url").stdout.strip())
        page.get_by_role("dialog").get_by_role("button").last.click()
        page.get_by_text("An answer").first.click()
        button, ribbon, dot = (
            page.locator(".dshplay-power"),
            page.locator(".dshplay-ribbon"),
            page.locator(".dshplay-dot"),
        )

        def screenshot(name):
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{name}-{scheme}.png")

        page.get_by_label(power).focus()
        page.keyboard.press("Enter")
        expect(button.locator("select[name=grace] option")).to_have_count(6)
        screenshot("form")
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(button).to_have_attribute("data-state", "counting")
        expect(ribbon.get_by_role("timer")).to_contain_text("0:4")
        assert ribbon.evaluate("element => getComputedStyle(element).pointerEvents") == "none"
        button.hover()
        expect(button.get_by_role("timer")).to_be_visible()
        screenshot("countdown")
        expect(button.get_by_role("note")).to_contain_text("<b>Report</b>")
        live.prompt("chat", "more", {"seconds": 0, "until": live.file("go").exists})
        expect(button).to_have_attribute("data-state", "armed")
        live.go()
        ribbon.get_by_role("button", name=cancel).click()
        expect(button).to_have_attribute("data-state", "off")

        live.file("broken").touch()
        page.get_by_label(power).click()
        button.locator("select[name=grace]").select_option("15")
        button.get_by_role("button", name=arm).click()
        expect(ribbon).to_contain_text("out of order", timeout=30_000)
        screenshot("failure")
        ribbon.get_by_role("button", name=dismiss).click()
        expect(ribbon).to_have_count(0)

        expect(dot).to_have_attribute("data-state", "online")
        with page.expect_event("load", timeout=60_000):
            dot.get_by_role("button").click()
            expect(dot).to_have_attribute("data-state", "restarting")
        expect(dot).to_have_attribute("data-state", "online", timeout=20_000)
        page.wait_for_timeout(2500)
        assert len(loads) == 2
