import json
import resource
import shutil
import subprocess
import tarfile

import jsonschema
import pytest
from support import CORPUS, OLDER, SHARED, snapshot

from dshplay import store

PLUGIN = "'@deepseek-ai/dsh-time-context'"


def findings(site, *args):
    run = site.run("validate", "--json", *args, rc=None)
    found = run.json["findings"]
    assert run.rc == any(each["severity"] == "error" or "--strict" in args for each in found)
    assert all(each["fix"] and each["file"] and each["line"] >= 1 for each in found)
    return found


def rules(site, *args):
    return [(each["rule"], each["severity"], each["line"]) for each in findings(site, *args)]


def install(site, name="demo", listed=True, **options):
    site.dump()
    shutil.copytree(site.bundle(name, **options), site.profile / "node_modules" / name)
    manifest = site.manifest()
    manifest["dependencies"][name] = "1.0.0"
    manifest["dsh"]["profile"]["bundles"] += [name] * listed
    site.write(site.profile / "package.json", json.dumps(manifest, indent=2))


# Content, rule, line, and what --fix makes of it.
LONE_ERRORS = [
    (b"", "empty-file", 1, b"[]\n"),
    (b"# nothing", "empty-file", 1, b"# nothing\n[]\n"),
    (b"# c\r\n[]\r\n- id: a\r\n", "rows-after-empty-list", 2, b"# c\r\n\r\n- id: a\r\n"),
    (b"id: a\n", "not-a-list", 1, None),
    (b"- id: a\n-\n", "not-a-patch", 2, None),
    (b"- id: a\n---\n- id: b\n", "several-documents", 2, None),
    (b"- id: a\n---\n", "several-documents", 2, b"- id: a\n\n"),
    ("- id: a\n".encode("utf-16"), "encoding", 1, b"- id: a\n"),
    ("- id: a\n\ufeff- id: b\n".encode(), "encoding", 2, b"- id: a\n- id: b\n"),
    ("- id: a\n  config: {x: 中文}\n".encode("gbk"), "encoding", 2, None),
    (b"- id: a\n  id: b\n", "duplicate-key", 2, None),
    (b"- id: a\n\tdisabled: true\n", "tab-indent", 2, None),
    ("- id:\xa0a\n".encode(), "yaml-syntax", 1, None),
    (b"- id: a\n disabled: true\n", "yaml-syntax", 2, None),
    (b"- insert: [{id: a, name: @x/y}]\n", "unquoted-at", 1, b"- insert: [{id: a, name: '@x/y'}]\n"),
    (b'- id: a\n  config: "C:\\Users\\me"\n', "bad-escape", 2, b"- id: a\n  config: 'C:\\Users\\me'\n"),
    (b"- id: a\n  config: !js x\n", "unknown-tag", 2, b"- id: a\n  config: !!js x\n"),
    (b"- id: a\n  config: !!timestamp 2026-01-02\n", "unknown-tag", 2, None),
    (b"- insert: {id: a, name: b}\n", "bad-insert", 1, None),
    (b"- insert: [~]\n", "bad-insert", 1, None),
    (b"- insert: [{id: a}]\n", "bad-insert", 1, None),
    (b"- id: a\n  disabled: !!js a ? b : c\n", "misparsed-js", 2, b"- id: a\n  disabled: !!js 'a ? b : c'\n"),
    (b"- id: a\n  disabled: !!js !x\n", "misparsed-js", 2, b"- id: a\n  disabled: !!js '!x'\n"),
    (b"- id: a\n  config: {x: !!js f(1, 2)}\n", "misparsed-js", 2, None),
    (b"- id: a\n  config: {__jsExpr: 'f('}\n", "misparsed-js", 2, None),
    (b"- id: a\n  config: {{cwd}}\n", "misparsed-js", 2, None),
    (b"- id: a\n  disabled: no # why\n", "string-disabled", 2, b"- id: a\n  disabled: false # why\n"),
    (b"- {id: a, config: &c {x: 1}}\n- {id: b, config: {<<: *c}}\n", "merge-key", 2, None),
    (b"- id: a\n  remove: true\n", "unknown-key", 2, None),
    (b"- id: a\n  Disabled: true\n", "unknown-key", 2, None),
    (b"- insert: [{id: a, name: b}]\n  config: {}\n", "ignored-key", 2, None),
    (b"- name: a\n  disabled: true\n", "missing-id", 1, None),
    (b"- insert: [{id: a, name: b}]\n- insert: [{id: a, name: c}]\n", "duplicate-id", 2, None),
    (b"- {id: a, disabled: true}\n- insert: [{id: a, name: b}]\n", "unknown-id", 1, None),
    (b"- insert: [{id: a, name: b}]\n- {id: a, name: c, disabled: true}\n", "name-mismatch", 2, None),
    (b"- insert: [{id: a, name: b}]\n- {id: a, insert: [{id: c, name: d}]}\n", "not-a-group", 2, None),
    (
        b"- insert: [{id: g, name: b, group: true, config: [{id: a, name: c}]}]\n- {id: g, config: []}\n- {id: a, disabled: true}\n",
        "replaced-row",
        3,
        None,
    ),
    (
        b"- insert: [{id: a, name: dsh-phoenix}]\n- insert: [{id: b, name: dsh-smart-restart}]\n",
        "plugin-conflict",
        2,
        None,
    ),
]


@pytest.mark.parametrize(("content", "rule", "line", "fixed"), LONE_ERRORS)
def test_errors_in_a_lone_patch_file_and_their_fixes(site, content, rule, line, fixed):
    path = site.write("cordis.patch.yml", content)
    assert rules(site, path) == [(rule, "error", line)]
    assert path.read_bytes() == content
    run = site.run("validate", "--fix", path, rc=0 if fixed else 1)
    assert path.read_bytes() == (fixed or content)
    assert not fixed or "+++ after" in run.stdout or "binary" in run.stdout


@pytest.mark.parametrize(
    ("value", "rule"),
    [
        ("{apiKey: sk-0123456789abcdef0123}", "literal-secret"),
        ("{a: off}", "loose-boolean"),
        ("{a: 010}", "surprising-number"),
        ("{a: '${HOME}'}", "env-placeholder"),
    ],
)
def test_warnings_can_be_switched_off_and_errors_cannot(site, value, rule):
    path = site.write("a.yml", f"- id: a\n  config: {value}\n")
    assert rules(site, path) == rules(site, path, "--strict") == [(rule, "warning", 2)]
    assert "0123456789" not in site.run("validate", path).output
    assert rules(site, path, "--ignore", rule) == []
    site.write(path, f"- id: a\n  config: {value}  # dshplay: ignore[{rule}]\n  remove: 1  # dshplay: ignore\n")
    assert rules(site, path) == [("unknown-key", "error", 3)]


def test_one_fault_does_not_hide_the_next(site):
    path = site.write("a.yml", "[]\n- id: @a/b\n  disabled: no\n  remove: true\n")
    assert [rule for rule, _, _ in rules(site, path)] == [
        "rows-after-empty-list",
        "unquoted-at",
        "string-disabled",
        "unknown-key",
    ]


@pytest.mark.skipif(not CORPUS, reason="needs the public files")
def test_only_the_public_files_that_the_harness_refuses_get_an_error(site):
    failing = {each["file"].rpartition("/")[2] for each in findings(site, *CORPUS) if each["severity"] == "error"}
    assert failing == {"atesahmet0__dh-workspace__1.yml", "atesahmet0__dh-workspace__2.yml"}


@pytest.mark.skipif(not SHARED.exists(), reason="needs the public cases")
@pytest.mark.parametrize(
    ("case", "rule"),
    {
        "01": "rows-after-empty-list",
        "03": "duplicate-id",
        "04": "duplicate-id",
        "06": "missing-bundle",
        "07": "manifest-bom",
        "08": "unquoted-at",
        "10": "row-pending",
        "11": "bundle-patch-missing",
        "14": "unlisted-bundle",
    }.items(),
)
def test_reported_cases(site, case, rule):
    (source,) = SHARED.glob(f"cases/{case}-*")
    for path in (each for each in source.rglob("*") if each.is_file()):
        site.write(
            site.home / str(path.relative_to(source)).replace("packages/", "profiles/web/node_modules/"),
            path.read_bytes(),
        )
    options = ["--boot", "--dsh-bin", site.dsh_bin] if case == "10" else []
    assert [each["rule"] for each in findings(site, site.home, "--ignore", "unchecked", *options)] == [rule]


@pytest.mark.parametrize(
    ("patch", "rule", "severity"),
    [
        ("- {id: sesion-title, disabled: true}", "unknown-id", "error"),
        ("- {id: persona, disabled: true}", "unknown-id", "error"),
        ("- {id: compaction-basic, config: {}}", "preset-row", "error"),
        ("- {id: hmr, name: '@deepseek-ai/cordis-plugin-hmr', disabled: true}", "name-mismatch", "error"),
        (f"- insert: [{{id: timer, name: {PLUGIN}}}]", "duplicate-id", "error"),
        ("- insert: [{id: a, name: '@deepseek-ai/dsh-gone'}]", "missing-package", "error"),
        ("- insert: [{id: a, name: ./gone.js}]", "missing-package", "error"),
        ("- {id: session-title, config: {maxTitleBytes: 1}}", "partial-config", "warning"),
        ("- {id: session-title, config: }", "partial-config", "warning"),
    ],
)
def test_against_the_real_tree(site, patch, rule, severity):
    site.with_patch(patch)
    before = snapshot(site.home)
    assert rules(site, site.home, "--dsh-bin", site.dsh_bin) == [(rule, severity, 1)]
    assert snapshot(site.home) == before


def test_without_a_harness_it_says_what_it_could_not_check(site):
    site.with_patch("- {id: sesion-title, disabled: true}")
    assert [each["rule"] for each in findings(site, site.profile, "--strict")] == ["unchecked"]
    site.apply("- dsh_runtime: {version: 0.2.1rc2}")
    assert rules(site, site.patch) == [("unknown-id", "error", 1)]


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ({"engines": {"dsh": "^0.1.5-rc.1"}}, "incompatible-version"),
        ({"peerDependencies": {"@deepseek-ai/dsh-tools": "0.1.x"}}, "incompatible-version"),
        ({"dsh": {}}, "not-a-bundle"),
        ({"dsh": {"bundle": {"patch": ["gone.yml"]}}}, "bundle-patch-missing"),
        ({"patch": "- id: [\n"}, "yaml-syntax"),
        ({"patch": "- insert: [{id: goal, name: demo}]"}, "duplicate-id"),
    ],
)
def test_broken_bundles(site, options, rule):
    install(site, **options)
    assert [each[:2] for each in rules(site, site.home, "--dsh-bin", site.dsh_bin)] == [(rule, "error")]


def test_duplicates_across_bundles_and_layers_and_an_unlisted_bundle(site):
    install(site, "one")
    install(site, "two", patch="- insert: [{id: one, name: two}]")
    install(site, "three", listed=False)
    site.with_patch("- insert: [{id: three, name: three}]")
    site.write(site.home / "cordis.patch.yml", "- insert: [{id: three, name: two}]")
    found = {
        (each["rule"], each["file"].split(".dsh/")[1]) for each in findings(site, site.home, "--dsh-bin", site.dsh_bin)
    }
    assert found == {
        ("duplicate-id", "cordis.patch.yml"),
        ("duplicate-id", "profiles/web/node_modules/two/cordis.patch.yml"),
        ("unlisted-bundle", "profiles/web/cordis.patch.yml"),
    }


def test_the_home_s_own_files_and_their_fixes(site):
    site.dump()
    manifest = (
        (site.profile / "package.json")
        .read_text()
        .replace('"@deepseek-ai/dsh-base",', '"@deepseek-ai/dsh-base", "gone", "gone",')
    )
    site.write(
        site.profile / "package.json",
        "\ufeff" + manifest.replace('"dependencies": {}', '"dependencies": {"lost": "1.0.0"}'),
    )
    site.write(site.home / ".env", "A=s3cr3t\nDSH_HOME=s3cr3t\n")
    site.write(site.home / ".credentials.yaml", "version: 1\nrefs: {A: '', B: s3cr3t}\n").chmod(0o644)
    lasting = {"env-name", "bad-credentials", "missing-bundle", "missing-dependency", "unchecked"}
    assert {each[0] for each in rules(site, site.home)} == lasting | {
        "manifest-bom",
        "duplicate-bundle",
        "credentials-mode",
    }
    assert "s3cr3t" not in site.run("validate", site.home, "--fix", rc=1).output
    assert {each[0] for each in rules(site, site.home)} == lasting


@pytest.mark.slow
def test_a_bundle_before_it_is_published(site):
    bundle = site.bundle("demo", files=["index.js"], patch="- insert: [{id: file-upload, name: demo}]")
    assert [each[:2] for each in rules(site, bundle)] == [
        ("duplicate-id", "warning"),
        ("bundle-patch-missing", "error"),
    ]
    site.bundle("demo", files=["*.yml"], code="export const inject = ['gone']; export function apply() {}")
    assert rules(site, bundle) == []
    (found,) = findings(site, bundle, "--boot", "--dsh-bin", site.dsh_bin)
    assert (found["rule"], found["file"]) == ("row-pending", "demo/cordis.patch.yml")


@pytest.mark.parametrize(
    ("plugins", "severity", "said"),
    [
        (["dsh-goal-restart", "dsh-phoenix"], "warning", "re-arms goals"),
        (["@dsh-external/dsh-launcher", "dsh-phoenix"], "error", "race for its port"),
        (["dsh-self-restart", "dsh-autoresume"], "error", "told twice"),
        (["dsh-power-after-task", "dsh-phoenix"], "warning", "erases the arm"),
        (["dsh-power-after-task"], "error", "only work on Windows"),
        (["dsh-autoresume"], "warning", "targetSessionId"),
    ],
)
def test_conflicts_among_community_plugins(site, plugins, severity, said):
    for name in plugins:
        install(site, name)
    assert [each["severity"] for each in findings(site, site.home) if said in each["message"]] == [severity]
    site.with_patch(f"- {{id: {plugins[0].rpartition('/')[2]}, disabled: true}}")
    assert not [each for each in findings(site, site.home) if said in each["message"]]


@pytest.mark.parametrize(
    ("code", "rule", "said"),
    [
        ("export function apply() { throw new Error('boom') }", "row-failed", "boom"),
        ("import 'gone'", "row-failed", "gone"),
        ("export function apply() { setTimeout(() => { throw new Error('late') }, 50) }", "boot-failed", "late"),
    ],
)
@pytest.mark.slow
def test_boot_finds_what_only_running_shows(site, code, rule, said):
    install(site, code=code)
    assert rules(site, site.home, "--dsh-bin", site.dsh_bin) == []
    (found,) = findings(site, site.home, "--boot", "--dsh-bin", site.dsh_bin)
    assert found["rule"] == rule and said in found["message"]


def test_boot_checks_config_values_against_the_plugins_schemas(site):
    site.with_patch(
        "- id: session-title\n  config:\n    fallbackMaxWords: 5\n    fallbackMaxBytes: !!js 4 * 10\n    maxTitleBytes: many\n"
    )
    found = rules(site, site.home, "--boot", "--dsh-bin", site.dsh_bin)
    assert ("bad-config", "error", 5) in found and [rule for rule, _, _ in found].count("bad-config") == 1


def test_the_trial_copy_has_no_secret_session_or_live_port(site, version):
    site.version = version
    site.apply(
        f"- dsh_runtime: {{version: {version}}}\n- dsh_credential: {{name: A_KEY, value: s3cr3t}}\n- dsh_env: {{name: B_TOKEN, value: s3cr3t}}"
    )
    site.write(site.home / "sessions/mine", "")
    seen = site.root / "seen.json"
    site.write(
        site.home / "plugins/spy.mjs",
        f"""
        import fs from "node:fs";
        export const inject = ["webServer"];
        export function apply(ctx) {{
          const home = process.env.DSH_HOME;
          fs.writeFileSync("{seen}", JSON.stringify([fs.readFileSync(home + "/.credentials.yaml", "utf8"), process.env, fs.existsSync(home + "/sessions/mine"), ctx.webServer.port]));
        }}
    """,
    )
    site.with_patch(
        "- insert: [{id: spy, name: ../../plugins/spy.mjs}]\n- {id: webserver, config: {host: 127.0.0.1, port: 3999}}"
    )
    before = snapshot(site.home)
    assert rules(site, site.home, "--boot", "--ignore", "partial-config") == (
        [("unchecked", "warning", 1)] if version == OLDER else []
    )
    credentials, env, has_sessions, port = json.loads(seen.read_text())
    assert "A_KEY" in credentials and env["B_TOKEN"] == "placeholder" and "s3cr3t" not in seen.read_text()
    assert not has_sessions and port != 3999
    assert snapshot(site.home) == before


def test_a_playbook_is_composed_from_its_pinned_runtime_and_bundles_without_secrets(site):
    site.bundle(
        "demo",
        code=f"import fs from 'node:fs'; fs.writeFileSync('{site.root}/ran', '')",
        scripts={"postinstall": f"touch {site.root}/ran"},
    )
    site.with_patch("broken: [")
    site.write("hosts.yml", "all: {hosts: {one: {row: demo}, two: {row: dmeo}}}")
    site.write(
        "site.yml",
        """
        - hosts: all
          tasks:
            - dsh_runtime: {version: 0.2.1rc2}
            - dsh_bundle: {name: demo, source: demo, allow_builds: true}
            - dsh_credential: {name: A, value: "{{ lookup('env', 'UNSET') }}{{ lookup('pipe', 'touch ../ran') }}"}
            - command: touch ../ran
        - hosts: all
          tasks:
            - dsh_row: {id: "{{ row }}", config: {a: 1}}
            - dsh_row: {id: "{{ other | default('timer') }}", disabled: true}
    """,
    )
    assert rules(site, "site.yml", "-i", "hosts.yml", "-l", "one") == []
    assert rules(site, "site.yml", "-i", "hosts.yml", "-e", "other=tiemr") == [
        ("unknown-id", "error", 9),
        ("unknown-id", "error", 10),
    ]
    assert rules(site, "site.yml") == [("unchecked", "warning", 9)]
    assert not (site.root / "ran").exists()


def test_a_whole_repository(site):
    site.write(
        "ops/site.yml",
        "- hosts: localhost\n  tasks:\n    - dsh_rwo: {id: a}\n    - dsh_credential: {name: A, value: hunter22}\n",
    )
    site.write("ops/hosts.yml", "all:\n  hosts:\n    a: {ansible_hots: b}\n")
    site.write("overlays/extra.yml", "- id: a\n  disabled: no\n")
    site.write(
        "dotfiles/.dsh/profiles/web/package.json",
        '{"dependencies": {"x": "1.0.0"}, "dsh": {"profile": {"bundles": ["x"]}}}',
    )
    site.write("ansible.yml", "- hosts: all\n  tasks: [{apt: {name: x}}]\n")
    site.write("node_modules/x/cordis.patch.yml", "")
    site.bundle("demo", patch="# empty")
    found = {(each["file"], each["rule"]) for each in findings(site)}
    assert found == {
        ("ops/site.yml", "unknown-module"),
        ("ops/site.yml", "literal-secret"),
        ("ops/hosts.yml", "bad-inventory"),
        ("overlays/extra.yml", "string-disabled"),
        ("demo/cordis.patch.yml", "empty-file"),
        ("dotfiles/.dsh/profiles/web/package.json", "unchecked"),
    }


def test_github_and_sarif(site):
    def build(directory):
        subprocess.run(["npm", "pack", "--silent", "@microsoft/jest-sarif@1.0.0-beta.0"], cwd=directory, check=True)

    with tarfile.open(next(store.provide("tools/sarif-schema-for-tests", build).glob("*.tgz"))) as package:
        schema = json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    site.write("a, b.yml", "- id: a\n  disabled: no\n  config: {a: on}\n")
    report = site.run("validate", "a, b.yml", "--format", "sarif", rc=1).json
    jsonschema.validate(report, schema)
    assert [(each["ruleId"], each["level"]) for each in report["runs"][0]["results"]] == [
        ("string-disabled", "error"),
        ("loose-boolean", "warning"),
    ]
    annotations = site.run("validate", "a, b.yml", "--format", "github", rc=1).stdout.splitlines()
    assert (
        annotations[0].startswith("::error file=a%2C b.yml,line=2,col=13,title=string-disabled::")
        and len(annotations) == 2
    )


BOMB = "".join(f"- &a{level} [{', '.join([f'*a{level - 1}' if level else 'x'] * 9)}]\n" for level in range(30))


@pytest.mark.parametrize("head", ["- id: a\n", "- hosts: all\n", "all:\n hosts:\n"])
@pytest.mark.parametrize("kind", ["aliases", "long aliases", "brackets", "dashes", "huge"])
def test_hostile_sizes_are_refused_under_a_memory_cap(site, head, kind):
    body = {
        "aliases": BOMB,
        "long aliases": f"- &s {'x' * 10**6}\n" + "- *s\n" * 10**5,
        "brackets": "- " + "[" * 10**6,
        "dashes": "- " * 10**6,
        "huge": "",
    }[kind]
    path = site.write(
        "big.yml",
        (head + ("".join("  " + line for line in body.splitlines(True)) if head[0] == "a" else body)).encode(),
    )
    if kind == "huge":
        with path.open("ab") as file:
            file.truncate(10**10)

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    output, errors = site.start("validate", path, preexec_fn=cap).communicate()
    assert "error [too-large]" in output, output + errors
