"""`dshplay open`, on the real harness."""

import signal
import socket
import sys
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest
from support import eventually, free_port
from support.harness_api import Api
from support.sshd import Sshd


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_page_belongs_to_one_host(site):
    assert "2 hosts match" in site.run("open", "-i", "one,two", rc=2).stderr
    assert "runs no harness" in site.run("open", rc=1).stderr


@pytest.mark.slow
def test_a_remote_page_opens_through_a_tunnel(live, version):
    site = live.site
    site.version = version
    live.apply(live.tasks().replace("dsh_service: {", "dsh_service: {public_url: 'https://agents.example/box/', "))
    own = site.run("open", "--print").stdout.strip()
    assert urlsplit(own).port == live.port
    env = {name: site.env[name] for name in ("HOME", "PATH", "DSHPLAY_STORE")}
    sshd, strict = Sshd(site.root / "sshd", env, 0), Sshd(site.root / "strict", env, AllowTcpForwarding="no")
    site.write(
        "hosts.yml", f"all: {{hosts: {{far: , other: }}, vars: {{ansible_python_interpreter: {sys.executable}}}}}"
    )
    command = ("open", "far", "-i", "hosts.yml", "--ssh-config")
    try:
        browser = site.write("browser", '#!/bin/sh\necho "$@" > link.new; mv link.new link\n')
        browser.chmod(0o755)
        site.env["BROWSER"] = str(browser)
        opened = site.start(*command, sshd.config)
        eventually((site.project / "link").exists)
        link = (site.project / "link").read_text().strip()
        assert "token" not in link
        visitor = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        with visitor.open(link) as page:
            port = urlsplit(page.url).port
            assert b"<html" in page.read() and port != live.port
        with pytest.raises(OSError):
            visitor.open(link)
        opened.send_signal(signal.SIGINT)
        assert "token" not in "".join(opened.communicate()) and opened.returncode == 0
        eventually(lambda: not is_listening(port))

        printed = site.start(*command, sshd.config, "--print")
        api = Api(printed.stdout.readline().strip())
        assert api.netloc == f"127.0.0.1:{port}" and api.create(site.project) in Api(own).sessions()
        assert api.request("POST", "/api/session/list", {}, Host="elsewhere.example")[0] == 403
        assert "is not free" in site.run(*command, sshd.config, "--port", port, rc=2).stderr
        printed.kill()
        eventually(lambda: not is_listening(port))

        cut = site.start(*command, sshd.config, "--print", "--port", free_port())
        assert "token" in cut.stdout.readline()
        sshd.relay.cut()
        assert "link was lost" in cut.communicate()[1] and cut.returncode == 4

        assert "AllowTcpForwarding" in site.run(*command, strict.config, "--print", rc=4).stderr
    finally:
        sshd.close()
        strict.close()
