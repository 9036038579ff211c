"""What keeps an agent from working in a home that boots, as far as its files show it."""

import json
import shutil
import sys

import pytest
from support import SHARED
from support.findings import found, problems, write_profile
from support.team_home import write_team_home

from dshplay import store
from dshplay.change.trial import Trial
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage

DSH = "@deepseek-ai/dsh-"
GATEWAY = "- {id: llm-pi-ai, config: {providers: {gateway: {models: [{id: large}]}}}}\n"
CLIENT = {"exports": {".": "./index.js", "./client": "./client.js"}}
WITH_CLIENT = {"bundle": {"patch": "./cordis.patch.yml"}, "client": {"platform": "web"}}


def install(site, name="demo", patch="[]\n", **options):
    write_profile(site, patch, [name], [name])
    return shutil.copytree(site.bundle(name, **options), site.profile / "node_modules" / name)


def model(provider, name):
    return f"- {{id: agent-default-model, config: {{provider: {provider}, model: {name}}}}}\n"


def preset(row, options=""):
    return f"- insert: [{{id: mine, name: '{DSH}agent-preset', {options}config: {{id: mine, plugins: [{row}]}}}}]\n"


def test_a_sound_team_home_has_no_finding_even_when_booted(site):
    write_team_home(site)
    assert site.run("validate", site.home, "--boot", "--strict").stdout == "1 checked: errors=0 warnings=0\n"


@pytest.mark.parametrize(
    ("patch", "rule", "said"),
    [
        ("- {id: agent-preset-registry, config: {default: standrad}}", "unknown-preset", "standard, ptc, minimal"),
        ("- {id: agent-preset-registry, config: {default: ptc, selectedDefault: gone}}", "unknown-preset", "'gone'"),
        ("- {id: preset-standard, disabled: true}", "unknown-preset", "'standard'"),
        (preset(f"{{id: s, name: '{DSH}tool-subagent', config: {{agentPreset: gone}}}}"), "unknown-preset", "'gone'"),
        (preset(f"{{id: w, name: '{DSH}tool-wbe'}}"), "missing-package", "'dsh-tool-web'"),
        (f"- insert: [{{id: a, name: '{DSH}tool-web/gone'}}]", "missing-package", "no part of"),
        (model("''", "m"), "unknown-model", "is empty"),
        (GATEWAY + model("gatewya", "large"), "unknown-model", "did you mean 'gateway'"),
        (GATEWAY + model("gateway", "lagre"), "unknown-model", "did you mean 'large'"),
        (model("openai", "m"), "unknown-model", "it has deepseek-official"),
    ],
)
def test_a_reference_to_nothing_is_an_error(site, patch, rule, said):
    (problem,) = problems(write_profile(site, patch), site.dsh_bin)
    assert problem.rule == rule and said in str(problem) and not problem.lenient


@pytest.mark.parametrize(
    "patch",
    [
        preset("") + "- {id: agent-preset-registry, config: {default: mine}}",
        preset("", "disabled: !!js process.env.OFF, ") + "- {id: agent-preset-registry, config: {default: mine}}",
        "- {id: agent-preset-registry, config: {default: !!js process.env.PRESET}}",
        "- {id: llm-pi-ai, config: {providers: !!js 'JSON.parse(process.env.P)'}}\n" + model("any", "m"),
        "- {id: llm-pi-ai, config: {providers: {openai: {}}}}\n" + model("openai", "from-its-catalog"),
        model("deepseek-account", "deepseek-flash"),
    ],
)
def test_a_reference_that_may_hold_is_no_finding(site, patch):
    assert found(write_profile(site, patch), site.dsh_bin) == []


def test_switching_the_stock_provider_off_is_only_a_warning(site):
    write_profile(site, "- {id: llm-deepseek, disabled: true}")
    assert [each[:2] for each in found(site.home, site.dsh_bin)] == [("unknown-model", "warning")]


def test_a_provider_that_a_bundle_may_register_is_no_error(site):
    package = install(site, patch=model("own", "m"))
    assert found(site.home, site.dsh_bin) == [("unknown-model", "warning", 1)]
    site.write(package / "index.js", "export function apply(ctx) { ctx.llm.registerAdapter(['own'], {}) }")
    assert found(site.home, site.dsh_bin) == []


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ("dsh_row: {id: agent-preset-registry, config: {default: code}}", "it has standard"),
        ("dsh_row: {id: agent-default-model, config: {provider: office}}", "the provider 'office'"),
        ("copy: {content: \"---\\nname: A b\\n---\\n\", dest: '{{ dsh_home }}/skills/a.md'}", "never see the skill"),
    ],
)
def test_a_change_that_brings_such_a_fault_is_refused(site, task, said):
    (write_profile(site) / "skills").mkdir()
    assert said in site.refused(f"- {task}")


def test_an_empty_provider_is_found_without_a_harness(site):
    assert ("unknown-model", "error", 1) in found(write_profile(site, model("''", "m")))


# A skill's file, and the line of its fault.
SKILLS = [
    ("---\nname: a\ndescription: Does it.\n---\n", None),
    ("\ufeff---\r\nname: a-1\r\ndescription: |\r\n  Use for: it\r\nuser-invocable: No\r\n---\r\n", None),
    ("---\nname: a\ndescription: b\nmetadata: {at: 2026-01-02}\n---", None),
    ("---\nname: a\ndescription: Use for: tags\n---\n", 3),
    ("---\nname: a\ndescription: [a] b\n---\n", 3),
    ("# A\n", 1),
    ("\n---\nname: a\ndescription: b\n---\n", 1),
    ("---\nname: a\ndescription: b\n", 1),
    ("---\n---\n", 1),
    ("--- \nname: a\ndescription: b\n---\n", 1),
    ("---\r\nname: a\r\ndescription: b\r\n---\t\r\n", 4),
    ("---\rname: a\rdescription: b\r---\r", 1),
    ("---\nname: a\nDescription: b\n---\n", 3),
    ("---\nname: Ship Notes\ndescription: b\n---\n", 2),
    ("---\nname: 12\ndescription: b\n---\n", 2),
    ("---\nname: a\nname: a\ndescription: b\n---\n", 3),
    ("---\nname: a\ndescription: b\nuserInvocable: true\n---\n", 4),
    ("---\nname: a\ndescription: b\nuser-invocable: maybe\n---\n", 4),
]


@pytest.mark.parametrize(("text", "line"), SKILLS)
def test_a_skill_s_front_matter(site, text, line):
    path = site.write(write_profile(site) / "skills/a/SKILL.md", text.encode())
    expected = [("bad-skill", "error", line)] if line else []
    assert found(site.home, site.dsh_bin) == found(path) == found(path.parent) == expected


@pytest.mark.parametrize(("ending", "said"), [(" \n", "white space follows `---`"), ("\r", "bare CR")])
def test_a_fault_of_a_skill_that_an_editor_does_not_show_is_named(site, ending, said):
    (problem,) = problems(site.write("a/SKILL.md", SKILLS[0][0].replace("\n", ending).encode()))
    assert said in problem.message


@pytest.mark.slow
def test_the_harness_skips_exactly_the_skills_that_get_an_error(site):
    site.apply("- dsh_runtime: {version: 0.2.1rc2}")
    for index, (text, _) in enumerate(SKILLS):
        site.write(site.home / f"skills/s{index}/SKILL.md", text.encode())
    skipped = {each.subject for each in Trial(Stage(Layout(site.home))).findings() if each.rule == "skill-not-loaded"}
    assert skipped == {each.position.file for each in problems(site.home)}


def test_a_skill_that_cannot_be_read_hides_no_other_and_stops_no_change(site):
    site.write(write_profile(site) / "skills/b/SKILL.md", "# B\n")
    (site.home / "skills/a").symlink_to("a")
    assert found(site.home, site.dsh_bin) == [("bad-skill", "warning", 1), ("bad-skill", "error", 1)]
    assert site.apply("- dsh_row: {id: timer, disabled: true}").host["changed"] == 1


def test_notes_among_skills_pass_and_a_misnamed_file_is_a_warning(site):
    site.write(write_profile(site) / "skills/README.md", "# Our skills\n")
    site.write(site.home / "skills/a/notes/draft.md", "---\n")
    site.write(site.home / "skills/b/skill.md", SKILLS[0][0])
    is_same_file = (site.home / "skills/b/SKILL.md").exists()
    assert found(site.home, site.dsh_bin) == ([] if is_same_file else [("bad-skill", "warning", 1)])


@pytest.mark.parametrize(
    ("text", "lines"),
    [("refs: {}\nMY_KEY: s3cr3t\n", [3]), ("Refs:\n  MY_KEY: s3cr3t\n", [2]), ("refs: {A: b}\nrecords: {}\n", [])],
)
def test_a_credential_beside_refs_is_a_warning_that_shows_no_value(site, text, lines):
    site.write(write_profile(site) / ".credentials.yaml", "version: 1\n" + text).chmod(0o600)
    assert found(site.home, site.dsh_bin) == [("stray-credential", "warning", line) for line in lines]
    assert "s3cr3t" not in "".join(map(str, problems(site.home)))


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("command: no-such-server", "install it"),
        ("command: /no/such/server", "install it"),
        ("command: ./server, cwd: /no/such", "install it"),
        ("command: sh, env: {PATH: /no/such}", "install it"),
        ("command: sh --token s3cr3t", "`args`"),
        (f"command: {json.dumps(sys.executable)}", None),
        ("command: !!js process.execPath", None),
        ("command: ./server", None),
    ],
)
@pytest.mark.parametrize("place", ["- insert: [%s]", preset("%s")])
def test_the_command_of_an_mcp_server(site, place, config, said):
    row = f"{{id: m, name: '{DSH}mcp-client', config: {{serverName: m, transport: stdio, {config}}}}}"
    reported = [each for each in problems(write_profile(site, place % row)) if each.rule == "mcp-command-missing"]
    assert [said in each.fix and each.lenient and "s3cr3t" not in each.message for each in reported] == [True] * bool(
        said
    )


@pytest.mark.parametrize(("compression", "odd"), [("zstd", "session.v4.jsonl"), ("none", "session.v3.jsonl.zstd")])
def test_a_session_log_of_the_other_kind_is_named(site, compression, odd):
    root = site.root / "elsewhere"
    config = json.dumps({"root": str(root), "compression": compression})
    write_profile(site, f"- {{id: session-persistence-jsonl, config: {config}}}")
    for name in ("session.v4.jsonl", "session.v3.jsonl.zstd", "session.v4.jsonl.bak"):
        site.write(root / "--p--/session-1" / name, "{}\n")
    (problem,) = problems(site.home, site.dsh_bin)
    assert (problem.rule, problem.position.file) == ("sessions-unreadable", str(root / "--p--/session-1" / odd))


@pytest.mark.parametrize(
    ("settings", "line"),
    [
        ("minimumReleaseAgeExclude:\n  - a@1.0.0 || 2.0.0\n  - '@s/*'\n  - '@s/b@^1.0.0'\n", 4),
        ("trustPolicyExclude: [a@latest]\n", 1),
        ("allowBuilds:\n  'a@file:x.tgz': true\n  'b@1': true\n", 3),
        ("allowBuilds: [a]\n", 1),
        ("nodeLinker: hoist\n", 1),
        ("minimumReleaseAge: soon\n", 1),
        ("minimumReleaseAge: true\n", 1),
        ("minimumReleaseAge: -1\n", 1),
        ("- .\n", 1),
        ("packages: [\n", 1),
    ],
)
def test_a_setting_that_pnpm_refuses(site, settings, line):
    write_profile(site)
    site.write(site.profile / "pnpm-workspace.yaml", settings)
    assert found(site.home, site.dsh_bin) == [("bad-workspace", "error", line)]


@pytest.mark.parametrize("minutes", ["0", "1440", "'1440'", "1_440"])
def test_a_release_age_that_pnpm_takes_passes(site, minutes):
    write_profile(site)
    site.write(site.profile / "pnpm-workspace.yaml", f"minimumReleaseAge: {minutes}\n")
    assert found(site.home, site.dsh_bin) == []


@pytest.mark.parametrize(
    ("options", "client", "rule"),
    [
        ({"main": "index"}, "", None),
        ({"exports": {"types": "./gone.d.ts", "import": "./index.js"}}, "", None),
        ({"exports": {".": {"import": "./lib/index.js"}}}, "", "missing-main"),
        ({"dsh": WITH_CLIENT, **CLIENT}, "window.__ModuleLoader__.load({ id: 'demo', factory })", None),
        ({"dsh": WITH_CLIENT, **CLIENT}, "window.__ModuleLoader__.load({ id: NAME, factory })", None),
        ({"dsh": WITH_CLIENT, **CLIENT}, 'window.__ModuleLoader__.load({id:"old-name",factory})', "client-failed"),
        ({"dsh": WITH_CLIENT, **CLIENT}, "", "client-failed"),
        ({"dsh": WITH_CLIENT}, "", "client-failed"),
    ],
)
def test_the_code_that_a_manifest_promises(site, options, client, rule):
    if client:
        site.write("demo/client.js", client)
    install(site, **options)
    for subject, dsh_bin in ((site.home, site.dsh_bin), (site.project / "demo", None)):
        assert [each[:2] for each in found(subject, dsh_bin)] == [(rule, "error")] * bool(rule)


def test_a_main_that_a_build_makes_is_an_error_only_once_installed(site):
    package = install(site, main="lib/index.js", scripts={"build": "tsc"})
    for directory in (package, site.project / "demo"):
        (directory / "index.js").unlink()
    assert [each[:2] for each in found(site.project / "demo")] == [("unchecked", "warning")]
    assert [each[:2] for each in found(site.home, site.dsh_bin)] == [("missing-main", "error")]


def test_an_export_that_would_not_be_published(site):
    bundle = site.bundle("demo", main=None, exports="./index.js", files=["*.yml"])
    assert [each[:2] for each in found(bundle)] == [("missing-main", "error")]


def test_a_bundle_with_its_own_copy_of_a_core_package_is_named_and_not_installed(site):
    copy = site.bundle(f"{DSH}goal", "0.0.1", dsh={})
    bundle = site.bundle("demo", dependencies={f"{DSH}goal": "0.0.1"})
    assert [each[:2] for each in found(bundle)] == [("shadowed-package", "warning")]
    assert [each[:2] for each in found(bundle, site.dsh_bin)] == [("shadowed-package", "error")]
    site.bundle("demo", dependencies={f"{DSH}goal": f"file:{copy}"})
    assert f"demo brings its own {DSH}goal 0.0.1" in site.refused("- dsh_bundle: {name: demo, source: demo}")


def test_a_plugin_that_is_no_bundle_is_a_warning_unless_it_is_part_of_a_repository(site):
    plugin = site.bundle("half", dsh={"client": {"platform": "web"}})
    assert [each[:2] for each in found(plugin)] == [("not-a-bundle", "warning")]
    assert found(site.project) == []


def test_a_checkout_of_a_home_has_no_error_until_a_harness_has_run_in_it(site):
    write_profile(site, "- {id: demo, disabled: true}\n- insert: [{id: own, name: plain}]", ["demo"], ["demo", "plain"])
    assert {each[:2] for each in found(site.home, site.dsh_bin, boot=True)} == {
        ("unchecked", "warning"),
        ("missing-dependency", "warning"),
    }
    (site.home / "storages").mkdir()
    assert ("missing-bundle", "error") in [each[:2] for each in found(site.home, site.dsh_bin)]


def test_an_uninstalled_sibling_is_unchecked_and_an_undeclared_one_an_error(site):
    patch = "- insert: [{id: one, name: part-one}, {id: two, name: part-two/plugin}]"
    bundle = site.bundle("all", patch=patch, dependencies={"part-one": "workspace:*"})
    assert [each[:2] for each in found(bundle, site.dsh_bin)] == [
        ("missing-package", "error"),
        ("unchecked", "warning"),
    ]


def test_a_store_behind_a_symbolic_link_gives_the_same_findings(site, monkeypatch):
    bundle = site.bundle("demo", patch="- insert: [{id: two, name: gone}]")
    direct = found(bundle, site.dsh_bin)
    (site.root / "linked-store").symlink_to(store.root())
    monkeypatch.setenv("DSHPLAY_STORE", str(site.root / "linked-store"))
    assert found(bundle, site.dsh_bin) == direct
    (problem,) = problems(bundle, site.dsh_bin)
    assert (problem.rule, problem.position.file) == ("missing-package", str(bundle / "cordis.patch.yml"))


def test_fixtures_are_checked_only_when_they_are_named(site):
    site.bundle("demo")
    paths = [site.write(f"demo/{folder}/cordis.patch.yml", "") for folder in ("test", "src/__fixtures__/a", "e2e/b")]
    site.write("tests/hosts.yml", "all:\n  hosts:\n    a: {ansible_hots: b}\n")
    assert [each[0] for each in found(site.project)] == ["bad-inventory"]
    assert [found(path)[0][0] for path in paths] == ["empty-file"] * 3


def test_an_unopened_vault_stops_neither_render_nor_the_workflow_that_init_writes(site):
    site.run("init")
    site.write("group_vars/agents.yml", "$ANSIBLE_VAULT;1.1;AES256\n3030\n")
    with (site.project / "site.yml").open("a") as playbook:
        playbook.write(
            "    - dsh_credential: {name: A_KEY, value: '{{ vault_key }}'}\n"
            "    - dsh_row: {id: agent-default-model, config: {provider: '{{ vault_provider }}'}}\n"
            "    - dsh_row: {id: '{{ vault_row }}', disabled: true}\n"
        )
    command = (site.project / ".github/workflows/dshplay.yml").read_text().rpartition("run: dshplay ")[2]
    assert "unopened-vault" in site.run(*command.split()).stdout
    assert "- id: agent-default-model" in site.run("render", "site.yml", "-i", "inventory.yml").stdout


@pytest.mark.skipif(not (SHARED / "unworkable").exists(), reason="needs the public cases")
@pytest.mark.parametrize(
    ("case", "rule", "severity"),
    [
        ("default-preset-unknown/home", "unknown-preset", "error"),
        ("legacy-presets-ignored/home", "old-layout", "warning"),
        ("default-provider-unknown/home", "unknown-model", "error"),
        ("credential-outside-refs/home", "stray-credential", "warning"),
        ("skill-frontmatter/home", "bad-skill", "error"),
        ("mcp-command-missing/home", "mcp-command-missing", "warning"),
        ("plain-log-beside-zstd/home", "sessions-unreadable", "error"),
        ("bundle-shadows-core/bundle", "shadowed-package", "error"),
        ("client-id-mismatch/bundle", "client-failed", "error"),
        ("monorepo-false-alarm", "unchecked", "warning"),
        ("plugin-without-bundle-key/bundle", "not-a-bundle", "warning"),
        ("bad-pnpm-workspace/home", "bad-workspace", "error"),
    ],
)
def test_public_reports(site, case, rule, severity):
    copy = shutil.copytree(SHARED / "unworkable" / case, site.root / "case")
    for path in copy.glob(".credentials.yaml"):
        path.chmod(0o600)
    assert {each[:2] for each in found(copy, site.dsh_bin)} == {(rule, severity)}
