"""Where the page listens, and the names under which the real harness lets it be reached."""

import http.client
import os
import socket
from urllib.parse import urlsplit

import pytest
from support import OLDER
from support.harness_api import Api

PUBLIC = "https://Agents.example/box2"


def tasks(live, arguments):
    return live.tasks().replace("dsh_service: {", f"dsh_service: {{{arguments}, ")


def status_under(name, login_url, address):
    """Log in and call the API as a browser does that has reached this address under that name."""
    api = Api(f"http://{name}/?{urlsplit(login_url).query}", lambda: http.client.HTTPConnection(*address, timeout=60))
    message = {"type": "client-request", "rpcId": "1", "method": "session/list", "payload": {"args": {"_request": {}}}}
    return api.request("POST", "/api/session/list", message, Origin=f"http://{name}")[0]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("host: 0.0.0.0", "every address"),
        ("host: '::'", "every address"),
        ("host: '::ffff:0.0.0.0'", "every address"),
        ("host: agents.example", "goes under `trusted_hosts`"),
        ("public_url: agents.example", "not the address of a page"),
        ("public_url: 'https://me:hunter2hunter2@agents.example/'", "no login"),
        ("public_url: 'https://agents.example/?a=b'", "not the address of a page"),
        ("trusted_hosts: ['*.example']", "not the name of a host"),
        ("trusted_hosts: ['--tls-key=x']", "not the name of a host"),
        ("trusted_hosts: ['a.example:70000']", "not the name of a host"),
        ("unit: mine, host: 10.0.0.7", "an adopted unit decides `host` itself"),
    ],
)
def test_a_bad_address_is_refused_at_its_line(site, arguments, said):
    output = site.refused(f"- dsh_service: {{{arguments}}}", rc=2)
    assert said in output and "play.yml:4" in output and "hunter2" not in output


def test_the_public_and_the_trusted_names_pass_the_host_check_and_no_other_does(live, version):
    live.site.version, address = version, ("127.0.0.1", live.port)
    live.apply(tasks(live, f"public_url: '{PUBLIC}', trusted_hosts: ['lan.example:8443']"))
    shown = live.run("url", "--json").host
    token = urlsplit(shown["local_url"]).query
    assert shown == {"url": f"{PUBLIC}/?{token}", "local_url": f"http://127.0.0.1:{live.port}/?{token}"}
    assert live.run("url").stdout == shown["url"] + "\n"
    expected = {"agents.example": 200, "lan.example:8443": 200, "lan.example:9443": 403, "other.example": 403}
    assert {name: status_under(name, shown["url"], address) for name in expected} == expected
    assert version == OLDER or "dsh web: https://agents.example/box2/" in live.layout.log.read_text()

    os.kill(live.status()["keeper"]["pid"], 9)
    assert live.run("url", "--json").host == shown


@pytest.mark.slow
def test_the_page_moves_to_another_address_but_not_to_one_that_the_release_refuses(live):
    live.apply(tasks(live, "host: 127.0.0.2, args: [--public-url, 'http://by-args.example:81/']"))
    shown = live.run("url", "--json").host
    assert shown["url"].startswith("http://by-args.example:81/?token=")
    assert Api(shown["local_url"]).sessions() == {} and f"//127.0.0.2:{live.port}/" in shown["local_url"]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", live.port))
    pid, live.site.version = live.status()["pid"], OLDER
    refusal = live.run("apply", live.site.playbook(tasks(live, "host: 127.0.0.2")), rc=1).output
    assert "127.0.0.2" in refusal and live.status()["pid"] == pid, refusal


@pytest.mark.slow
def test_the_public_address_outlasts_a_change_to_a_release_without_that_option(live):
    live.apply(tasks(live, f"public_url: '{PUBLIC}'"))
    live.apply(f"- dsh_runtime: {{version: {OLDER}}}")
    url = live.run("url").stdout.strip()
    assert url.startswith(PUBLIC) and status_under("agents.example", url, ("127.0.0.1", live.port)) == 200
