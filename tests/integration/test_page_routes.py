"""The routes that the page and scripts call."""

import json

from support.power import fired, policy

ROUTES = [
    ("POST", "/power-task/arm"),
    ("POST", "/power-task/cancel"),
    ("GET", "/power-task/state"),
    ("GET", "/power-task/debug"),
    ("GET", "/api/launcher/status"),
    ("POST", "/api/launcher/restart"),
    ("POST", "/api/launcher/resume"),
    ("GET", "/__dshplay/0/main.mjs"),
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
    assert [ask("POST", "/api/launcher/resume", body)[0] for body in ({}, {"sessionId": "nobody"})] == [400] * 2
    assert [ask("GET", f"/__dshplay/0/{name}")[0] for name in ("none.mjs", "..%2Findex.mjs", "")] == [404] * 3
    armed = ask("POST", "/power-task/arm", {"action": "restart", "graceSeconds": 0})[1]
    assert [armed[key] for key in ("state", "action", "graceSeconds")] == ["counting", "reboot", 15]
    assert ask("GET", "/power-task/debug")[1]["armed"] == [None]
    assert ask("POST", "/power-task/cancel")[1]["state"] == "off"
    assert ask("POST", "/api/launcher/restart")[0] == 202
    live.reborn(before)
    assert not fired(live)
