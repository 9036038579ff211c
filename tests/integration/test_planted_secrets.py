"""Secrets are planted wherever a playbook or a home can hold one, and then looked for wherever others could see them."""

import base64
import json
import re
import stat
import threading
from contextlib import contextmanager, suppress

import pytest
from support import free_port

from dshplay.system.native import process_table

PLANTED = re.compile(r"(?i)pl4nt3d|d3tn4lp|48151623|" + base64.b64encode(b"pl4nt3d")[:8].decode())

HOME_PATCH = """
    - insert:
        - id: tickets
          name: ./server.mjs
          config:
            url: https://mcp.example/sse?someApiKey=pl4nt3d-query&profile=a
            proxy: http://me:pl4nt3d-userinfo@proxy.example
            args:
              - --api-key
              - pl4nt3d-option
              - --token=pl4nt3d-joined
              - --header
              - 'Authorization: Bearer pl4nt3d-header'
            env: {GITHUB_PAT: pl4nt3d-pat, LEVEL: debug}
            headers: {X-Api-Key: pl4nt3d-mapping}
            password: 48151623
            max_tokens: 4096
"""
# A plugin that logs its whole config, and each value alone, as a careless one might.
SERVER = """
    export function apply(ctx, config) {
      console.error(JSON.stringify(config), config.args?.[1], process.env.SEARCH_TOKEN, process.env.SERVICE_TOKEN)
    }
"""
VARIABLES = """
    vars_files: [more.yml]
    vars:
      api_key: pl4nt3d-variable
      password: 48151623
      encoded: "{{ api_key | b64encode }}"
      accounts: [{name: alice, token: pl4nt3d-item}]
"""
TASKS = """
    - dsh_credential: {name: GATEWAY, value: "{{ lookup('env', 'GATEWAY_TOKEN') }}"}
    - dsh_env: {name: SEARCH_TOKEN, value: "{{ lookup('file', 'search_token.txt') }}"}
    - name: Log in with {{ file_secret }}
      copy: {content: "{{ encoded }}", dest: out/encoded}
    - copy: {content: "pin {{ password }}", dest: out/number}
    - copy: {content: "{{ item.token | upper }}", dest: "out/{{ item.name }}"}
      loop: "{{ accounts }}"
    - copy: {content: "{{ (ansible_env.HOST_TOKEN ~ ansible_system) | reverse }}", dest: out/fact}
    - template: {src: conf.j2, dest: out/conf}
    - command: {argv: [base64], stdin: "{{ extra_password }}"}
      register: made
    - copy: {content: "{{ made.stdout[:12] }}", dest: out/registered}
    - debug: {msg: ["{{ made }}", "{{ inventory_token | reverse }}", {"{{ api_key }}": 1}, "{{ password }}"]}
    - debug: {msg: "{{ item | lower }}"}
      loop: "{{ made.stdout_lines }}"
    - debug: {msg: "{{ lookup('pipe', 'cat files/search_token.txt') | b64encode }}"}
    - assert: {that: false, fail_msg: "not {{ api_key[:9] }}"}
      ignore_errors: true
    - command: sh -c 'cd "$DSH_HOME"; cat .env .credentials.yaml profiles/web/cordis.patch.yml; exit 1'
      ignore_errors: true
    - dsh_row: {id: tickets, config: {auth: "{{ encoded }}", level: 2}}
"""


@pytest.fixture
def planted(site):
    site.env |= {"GATEWAY_TOKEN": "pl4nt3d-environment", "HOST_TOKEN": "pl4nt3d-fact"}
    site.with_patch(HOME_PATCH).chmod(0o600)
    site.write(site.profile / "server.mjs", SERVER)
    site.write("conf.j2", "port 80\nlogin {{ api_key | b64encode }}\n")
    site.write("out/.keep", "")
    given = {
        "more.yml": "file_secret: pl4nt3d-file",
        "extra.yml": "extra_password: pl4nt3d-extra",
        "group_vars/all.yml": "inventory_token: pl4nt3d-inventory",
        "files/search_token.txt": "pl4nt3d-lookup",
    }
    for path in (*(site.write(name, text) for name, text in given.items()), site.playbook(TASKS, VARIABLES)):
        path.chmod(0o600)
    return site


def leaks(text):
    return [line for line in text.splitlines() if PLANTED.search(line)]


def readable_by_others(directory):
    """The files that hold a secret, and that nothing from `directory` down closes to others."""
    for path in directory.iterdir():
        if path.is_symlink() or not stat.S_IMODE(path.stat().st_mode) & 0o077:
            continue
        if path.is_dir():
            yield from readable_by_others(path)
        elif path.is_file() and leaks(path.read_text(errors="replace")):
            yield path


@contextmanager
def command_lines(site):
    """Collects the command lines of the site's processes."""
    seen, done = set(), threading.Event()

    def watch():
        while not done.wait(0.02):
            for pid in site.processes():
                with suppress(OSError):
                    seen.add(" ".join(process_table.arguments(pid)))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()


def test_no_command_shows_a_planted_secret_or_leaves_it_readable(planted):
    play, harness = ("play.yml", "-e", "@extra.yml"), ("--dsh-bin", planted.dsh_bin)
    with command_lines(planted) as seen:
        for command in [
            ("apply", *play, "--check", "--diff"),
            ("apply", *play, "--check", "--diff", "--json"),
            ("apply", *play, "--diff"),
            ("apply", *play, "--json"),
            ("capture", *harness),
            ("history",),
            ("rollback",),
        ]:
            assert leaks(planted.run(*command).output) == [], command
            assert list(readable_by_others(planted.root)) == [], command
        for command in [("validate", *play), ("validate", planted.home, *harness), ("status",), ("logs",)]:
            assert leaks(planted.run(*command, rc=None).output) == [], command
    assert seen and leaks("\n".join(seen)) == []


@pytest.mark.slow
def test_a_running_harness_and_its_logs_show_no_planted_secret(planted):
    with command_lines(planted) as seen:
        service = f"port: {free_port()}, manager: process, env: {{SERVICE_TOKEN: pl4nt3d-service}}"
        planted.playbook(f"{TASKS}    - dsh_service: {{{service}}}", VARIABLES)
        outputs = [planted.run("apply", "play.yml", "-e", "@extra.yml", "--diff").output]
        for command in ("restart", "status", "status --json", "validate --boot", "logs"):
            outputs.append(planted.run(*command.split(), rc=None).output)
    assert "someApiKey=********" in outputs[-1]
    assert leaks("\n".join([*outputs, *seen, (planted.home / ".dshplay/keeper.log").read_text()])) == []
    assert list(readable_by_others(planted.root)) == []


def test_capture_turns_each_secret_into_a_lookup_that_brings_it_back(planted):
    playbook = planted.run("capture", "--dsh-bin", planted.dsh_bin).stdout
    assert leaks(playbook) == [] and "max_tokens: 4096" in playbook and "LEVEL: debug" in playbook
    wanted = playbook.splitlines()[0].rpartition(": ")[2].split(", ")
    secrets = re.findall(r"pl4nt3d-\w+|48151623", HOME_PATCH)
    planted.env |= dict(zip(wanted, secrets, strict=True))
    assert planted.run("apply", planted.write("captured.yml", playbook), "--json").host["changed"] == 0


def test_capture_leaves_out_a_row_whose_code_holds_a_secret(site):
    site.with_patch("- {id: system-prompt, config: {personaPrefix: !!js \"'Bearer pl4nt3d-code'.trim()\"}}")
    run = site.run("capture", "--dsh-bin", site.dsh_bin)
    assert leaks(run.output) == [] and "system-prompt is only a comment" in run.stderr


def test_validate_names_each_secret_in_a_patch_file(planted):
    run = planted.run("validate", planted.patch, "--dsh-bin", planted.dsh_bin, "--format", "json", rc=None)
    lines = planted.patch.read_text().splitlines()
    flagged = [lines[each["line"] - 1] for each in run.json["findings"] if each["rule"] == "literal-secret"]
    assert flagged == leaks("\n".join(lines))


@pytest.mark.parametrize("options", [(), ("--composed",)])
def test_render_masks_what_a_row_holds(site, options):
    config = json.dumps({"args": ["--api-key", "pl4nt3d-a", "--token=pl4nt3d-b"], "url": "https://a.b/?apiKey=pl4nt3d"})
    tasks = f"""
        - dsh_profile: {{}}
        - copy: {{content: "export function apply() {{}}", dest: "{{{{ dsh_home }}}}/profiles/web/server.mjs"}}
        - dsh_row: {{id: tickets, plugin: ./server.mjs, config: {config}}}
        - dsh_row: {{id: tickets, config: {{pin: "{{{{ password }}}}", auth: "{{{{ encoded }}}}"}}}}
    """
    site.write("more.yml", "")
    output = site.run("render", site.playbook(tasks, VARIABLES), *options).output
    assert leaks(output) == [] and "--token=********" in output
