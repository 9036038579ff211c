"""`uri` and `git` hand a secret to their server, and to nothing that others could read."""

import base64
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import tool

LOGIN = base64.b64encode(b"ann:pl4nt3d-password").decode()
VARIABLES = "vars: {api_key: pl4nt3d-key-0123, password: pl4nt3d-password}"


class Careless(BaseHTTPRequestHandler):
    """Repeats all that it was sent. The path's first part is the status, and a 302 leads to the server's other name."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode()
        self.server.heard.append(text := json.dumps({"line": self.path, "all": str(self.headers), "sent": body}))
        status = 401 if self.path.startswith("/login") and "Authorization" not in self.headers else 200
        self.send_response(int(self.path[1:4]) if self.path[1:4].isdigit() else status)
        self.send_header("Content-Type", "application/json")
        self.send_header("WWW-Authenticate", 'Basic realm="a"')
        self.send_header("Location", f"http://localhost:{self.server.server_port}/elsewhere")
        self.send_header("X-Session-Token", "pl4nt3d-session")
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(site):
    site.env = {name: value for name, value in site.env.items() if not name.lower().endswith("_proxy")}
    with ThreadingHTTPServer(("127.0.0.1", 0), Careless) as made:
        made.heard, made.address = [], f"127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


def all_that_others_see(site, tasks):
    """The output in both forms, and the home's history and logs."""
    playbook = site.playbook("- dsh_env: {name: A, value: b}\n" + tasks, VARIABLES)
    outputs = [site.run("apply", playbook, "-v", "--diff", *form).output for form in ([], ["--json"])]
    stored = [path.read_text(errors="replace") for path in site.user.rglob("*") if path.is_file()]
    return "\n".join([*outputs, *stored])


def test_uri_shows_no_secret_that_it_sends_or_is_sent(site, server):
    address = server.address
    calls = [
        f"{{url: 'http://{address}/500?access_token={{{{ api_key }}}}', return_content: true}}",
        f"{{url: 'http://{address}/', headers: {{Authorization: Bearer pl4nt3d-literal}}, return_content: true}}",
        f"{{url: 'http://{address}/', method: POST, body: {{secret: pl4nt3d-body}}, body_format: json}}",
        f"{{url: 'http://{address}/', method: POST, body: {{token: 'pl4nt3d form/+'}}, body_format: form-urlencoded}}",
        f"{{url: 'http://{address}/login', user: ann, password: '{{{{ password }}}}'}}",
        f"{{url: 'http://ann:pl4nt3d-password@{address}/login'}}",
        f"{{url: 'http://{address}/a b?key={{{{ api_key }}}}'}}",
    ]
    tasks = "".join(f"- {{uri: {call}, register: r, ignore_errors: true}}\n- debug: {{var: r}}\n" for call in calls)
    seen, heard = all_that_others_see(site, tasks), "".join(server.heard)
    assert "pl4nt3d" not in seen and LOGIN not in seen
    assert all(each in heard for each in ("pl4nt3d-key", "pl4nt3d-literal", "pl4nt3d-body", "pl4nt3d+form"))
    assert heard.count(LOGIN) == 4


def test_uri_takes_no_secret_along_to_another_server(site, server):
    login = "user: ann, password: '{{ password }}', force_basic_auth: true"
    site.apply(
        f"- uri: {{url: 'http://{server.address}/302', headers: {{X-Key: '{{{{ api_key }}}}'}}, {login}}}",
        play=VARIABLES,
    )
    first, second = server.heard
    assert "pl4nt3d" in first and LOGIN in first
    assert "/elsewhere" in second and "pl4nt3d" not in second and LOGIN not in second


def test_uri_refuses_a_key_with_a_line_break_without_quoting_it(site, server):
    task = f"""- uri: {{url: 'http://{server.address}/', headers: {{X-Key: "pl4nt3d\\nkey"}}}}"""
    assert "| trim" in (
        message := site.refused(task, rc=2).partition("\n")[0] + site.refused(task, rc=2).splitlines()[-1]
    )
    assert "pl4nt3d" not in message


@pytest.fixture
def command_lines(site):
    """The file in which each run of git leaves its arguments."""
    log = site.write(site.root / "arguments", "")
    site.write(site.root / "bin/git", f'#!/bin/sh\necho "$@" >> {log}\nexec {tool("git")} "$@"\n').chmod(0o755)
    site.env["PATH"] = f"{site.root / 'bin'}:{site.env['PATH']}"
    return log


@pytest.mark.parametrize("login", ["ann:{{ password }}", "{{ api_key }}", "ann:{{ lookup('pipe', 'cat word') }}"])
@pytest.mark.slow_but("password")
def test_git_refuses_an_address_with_a_secret(site, server, command_lines, login):
    site.write("word", "pl4nt3d-piped")
    task = f"""- {{git: {{repo: "http://{login}@{server.address}/r", dest: c}}, ignore_errors: true}}"""
    seen = all_that_others_see(site, task)
    assert "a credential helper" in seen and "pl4nt3d" not in seen + command_lines.read_text()
    assert not server.heard


def test_git_gets_a_secret_by_its_environment_and_shows_none(site, server, command_lines):
    subprocess.run(
        "git init -q r && git -C r -c user.name=a -c user.email=a@b commit -qm 1 --allow-empty",
        shell=True,
        cwd=site.project,
        check=True,
    )
    settings = "GIT_CONFIG_COUNT: 1, GIT_CONFIG_KEY_0: http.extraHeader, GIT_CONFIG_VALUE_0: 'X-Key: {{ api_key }}'"
    environment = f"environment: {{{settings}, GIT_TRACE_CURL: 1}}"
    tasks = f"- {{git: {{repo: 'http://{server.address}/500', dest: b}}, {environment}, ignore_errors: true}}\n"
    seen = all_that_others_see(site, tasks + f"- {{git: {{repo: r, dest: ~/c}}, {environment}}}")
    assert (
        "pl4nt3d" in "".join(server.heard) and "git ls-remote failed" in seen and "clone" in command_lines.read_text()
    )
    assert "pl4nt3d" not in seen + command_lines.read_text()
