import stat

import pytest

from dshplay.harness import dotenv
from dshplay.harness.syntax.document import parse


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_env_keeps_other_entries_and_becomes_private(site):
    path = site.write(site.home / ".env", b"\xef\xbb\xbf# mine\r\nexport KEEP=1 # why\r\nOLD=2\r\nGONE='x\r\ny'\r\n")
    run = site.converge("""
        - dsh_env: {name: OLD, value: "it's #2 s3cr3t"}
        - dsh_env: {name: GONE, state: absent}
        - dsh_env: {name: HTTPS_PROXY, value: 1.10}
    """)
    assert path.read_bytes() == b"# mine\r\nexport KEEP=1 # why\r\nOLD=`it's #2 s3cr3t`\r\nHTTPS_PROXY=1.10\r\n"
    assert dotenv.values(path.read_text())["OLD"] == "it's #2 s3cr3t"
    assert mode(path) == 0o600 and "s3cr3t" not in run.output


def test_credentials_keep_the_harness_s_own_records(site):
    records = "records:\n  a/b: {kind: grant, payload: {secret: theirs}}\n"
    path = site.write(site.home / ".credentials.yaml", "version: 1\n" + records)
    run = site.converge("- dsh_credential: {name: ONE, value: 012345}\n- dsh_credential: {name: TWO, value: s3cr3t}")
    assert parse("c", path.read_bytes()).value["refs"] == {"ONE": "012345", "TWO": "s3cr3t"}
    assert mode(path) == 0o600 and "s3cr3t" not in run.output and "theirs" not in run.output
    site.converge("- dsh_credential: {name: TWO, state: absent}")
    assert path.read_text() == f"version: 1\n{records}refs:\n  ONE: '012345'\n"


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ("dsh_env: {name: DSH_HOME, value: hunter2}", "stops the boot"),
        ("dsh_env: {name: node_options, value: hunter2}", "stops the boot"),
        ("dsh_env: {name: A-B, value: hunter2}", "not a variable name"),
        ("dsh_env: {name: A}", "'value' is required"),
        ("dsh_credential: {name: A, value: ' '}", "empty credential"),
        ("dsh_credential: {name: 'A B', value: hunter2}", "not a variable name"),
        ("dsh_credential: {name: A, valeu: hunter2}", "did you mean 'value'"),
    ],
)
def test_what_would_stop_the_boot_is_refused(site, task, said):
    output = site.refused(f"- {task}", rc=2)
    assert said in output and "hunter2" not in output


def test_stored_credentials_are_masked_in_any_output(site):
    site.apply("- dsh_credential: {name: A, value: s3cr3t-value}")
    output = site.refused("- command: sh -c 'cat $DSH_HOME/.credentials.yaml; exit 1'")
    assert "A: ********" in output and "s3cr3t" not in output


def test_a_broken_credentials_file_is_never_quoted(site):
    site.write(site.home / ".credentials.yaml", "version: 1\nrefs:\n  A: @s3cr3t\n")
    output = site.refused("- dsh_credential: {name: B, value: other}")
    assert ".credentials.yaml:3" in output and "s3cr3t" not in output


def test_a_rendered_secret_is_masked_and_its_file_private(site):
    site.env["API_TOKEN"] = "s3cr3t-value"
    site.write("templates/conf.j2", "login {{ lookup('env', 'API_TOKEN') }} {{ db_password }}\n")
    run = site.converge(
        "- template: {src: conf.j2, dest: conf}\n- debug: {var: db_password}", "-e", "db_password=hunter2"
    )
    assert "s3cr3t" not in run.output and "hunter2" not in run.output
    assert mode(site.project / "conf") == 0o600


@pytest.mark.parametrize("secret", ["a-stored-credential", "sk-0123456789abcdef0123", "https://me:hunter2@example.org"])
@pytest.mark.parametrize("task", ["command: {argv: [touch, ran, '%s']}", "dsh_service: {args: ['--key=%s']}"])
def test_a_secret_is_never_put_on_a_command_line(site, task, secret):
    site.apply("- dsh_credential: {name: A, value: a-stored-credential}")
    output = site.refused(f"- {task % secret}")
    assert "on a command line" in output and secret not in output and not (site.project / "ran").exists()
