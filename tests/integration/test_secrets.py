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


@pytest.mark.parametrize(
    "word",
    [
        "{{ api_key }}",
        "{{ api_key | b64encode }}",
        "-p{{ password }}",
        "{{ db_password }}",
        "{{ (ansible_system ~ api_key) | hash }}",
        "{{ ansible_env.HOST_TOKEN | reverse }}",
    ],
)
def test_a_value_made_from_a_secret_is_refused_on_a_command_line(site, word):
    site.env["HOST_TOKEN"] = "s3cr3t-fact"
    play = "vars: {api_key: s3cr3t-value, password: 48151623, db_password: swordfish}"
    assert "on a command line" in site.refused(f"- command: {{argv: [touch, --, ran, '{word}']}}", play=play)
    assert not (site.project / "ran").exists()


def test_ordinary_values_beside_secrets_go_on_a_command_line_and_into_open_files(site):
    play = "vars: {db: {user: postgres, password: postgres}, api_key: s3cr3t-value, ssh_key: /a/b, max_tokens: 4096}"
    run = site.apply(
        """
        - command:
            argv: [echo, "{{ db.user }}", "{{ ssh_key }}", "{{ max_tokens }}", "keyed={{ api_key != '' }}"]
            env: {PGPASSWORD: "{{ db.password }}"}
        - copy: {content: "max_tokens: {{ max_tokens }}, keyed: {{ api_key | length > 0 }}", dest: open}
        """,
        "--diff",
        play=play,
    )
    assert "+max_tokens: 4096, keyed: True" in run.output
    assert mode(site.project / "open") == mode(site.project / "play.yml")


def test_a_vault_s_user_name_and_port_go_on_a_command_line_but_its_key_does_not(site):
    # Stands in for Ansible's program: this vault is its first line and then plain text.
    site.write("bin/ansible-vault", "#!/bin/sh\nexec tail -n +2\n").chmod(0o755)
    site.env["PATH"] = f"{site.project / 'bin'}:{site.env['PATH']}"
    site.write("vault.yml", "$ANSIBLE_VAULT;1.1\n{user: deploy, port: 5432, tickets: q7Zp4Xk29vLm8Tw, word: changed}")
    play = "vars_files: [vault.yml]"
    run = site.apply("- command: echo {{ user }} {{ port }} {{ word }}", play=play)
    assert run.statuses == ["changed"]
    assert "on a command line" in site.refused("- command: echo {{ tickets }}", play=play)


def test_a_registered_secret_is_still_one_in_the_next_play(site):
    site.write(
        "site.yml",
        """
        - hosts: localhost
          vars: {api_key: s3cr3t-value}
          tasks: [{command: {argv: [cat], stdin: "{{ api_key | reverse }}"}, register: first}]
        - hosts: localhost
          tasks: [{debug: {var: first.stdout}}, {copy: {content: "{{ first.stdout | upper }}", dest: out}}]
        """,
    )
    assert "t3rc3s" not in site.run("apply", "site.yml", "--diff").output.lower()
    assert mode(site.project / "out") == 0o600


@pytest.mark.parametrize(
    "task",
    [
        "command: {cmd: x, timeout: '{{ api_key | upper }}'}",
        "debug: {msg: '{{ api_key | bool }}'}",
        "copy: {src: '{{ api_key }}', dest: x}",
        "command: {argv: [x, --token=s3cr3t-literal], tiemout: 1}",
        "command: {argv: [x, --api-key, s3cr3t-literal], tiemout: 1}",
    ],
)
def test_an_error_does_not_quote_a_secret(site, task):
    output = site.refused(f"- {task}", play="vars: {api_key: s3cr3t-value}", rc=2)
    assert "****" in output and "s3cr3t" not in output.lower()


def test_a_variable_is_a_secret_also_before_the_task_that_makes_it_a_credential(site):
    tasks = """
        - copy: {content: "{{ gateway | upper }}", dest: out}
        - dsh_credential: {name: GATEWAY_API_KEY, value: "{{ gateway }}"}
    """
    assert "S3CR3T" not in site.apply(tasks, "--diff", play="vars: {gateway: s3cr3t-value}").output
    assert mode(site.project / "out") == 0o600
