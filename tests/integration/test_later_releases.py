"""A release is judged by what it offers, and the user's files follow what it has renamed."""

import json
import os

import pytest
from support import CURRENT, OLDER, tool
from support.findings import found, problems, write_profile
from support.npm_layout import MOVED_TEMPLATES, Edit, npm_harness

from dshplay.harness.layout import Layout
from dshplay.harness.syntax.document import parse
from dshplay.profile.stage import Stage
from dshplay.stage.context import RunContext
from dshplay.store.release import Release

DSH = "@deepseek-ai/dsh-"


def new_plugin(name, keys):
    manifest = {"name": DSH + name, "version": "0.2.1-rc.2", "type": "module", "main": "index.js"}
    code = f'import z from "@deepseek-ai/schemastery"; export const Config = z.object({keys}); export function apply() {{}}'
    return (
        Edit(f"dsh-{name}/package.json", None, json.dumps(manifest)),
        Edit(f"dsh-{name}/index.js", None, code),
        Edit("dsh/package.json", r'"dependencies": \{', rf'\g<0>"{DSH}{name}": "0.2.1-rc.2",'),
        Edit("dsh-base/cordis.patch.yml", r"\Z", f"\n- insert: [{{id: {name}, name: '{DSH}{name}'}}]\n"),
    )


# It keeps the version number of the release that it is a copy of.
LATER = (
    *MOVED_TEMPLATES,
    *new_plugin("tool-document", "{activationSkills: z.array(String)}"),
    *new_plugin("authentication-token", "{cookieMaxAgeDays: z.natural()}"),
    Edit("dsh-client-connection/lib/index.js", r"\bcookieMaxAgeDays: z\.", "formerKey: z."),
    Edit("dsh-tool-cordis/package.json", r'"\./host"', '"./former"'),
    Edit("dsh-web-app/cordis.patch.yml", r" +- id: cordis-inspect-providers\n.*\n", ""),
    Edit("dsh-tool-subagent-control/package.json", r'"\./list-agents"', '"./former"'),
    Edit("dsh-*/**/*.patch.yml", r" *- id: tool-subagent-list-agents\n.*\n", ""),
    Edit("dsh-app-boot/lib/index.js", r"HOME_LAYER_PROXY_NAMES = new Set\(\[", r'\g<0>"DEEPSEEK_BASE_URL",'),
    Edit(
        "dsh-app-boot/lib/index.js",
        r"target\[key\] = value;",
        r'\g<0> if (key === "config" && target.group && Array.isArray(value)) buildMap(value);',
    ),
)


@pytest.fixture
def later(site, harnesses):
    site.harnesses, site.version = harnesses | {"later": npm_harness(harnesses, LATER)}, "later"
    return site


def test_an_npm_install_whose_templates_have_moved_is_managed(later):
    later.converge("- dsh_row: {id: tool-document, config: {activationSkills: [a]}}")
    assert later.rows()["tool-document"]["config"] == {"activationSkills": ["a"]}
    assert "did you mean 'activationSkills'" in later.refused(
        "- dsh_row: {id: tool-document, config: {activationSkill: []}}"
    )


def test_the_inspection_finds_where_releases_differ(later):
    def traits(version):
        release = Release.of(later.harnesses[version])
        return release.imports_settings, release.patches_replaced_groups, set(release.allowed_in_env)

    assert traits(OLDER) == (False, False, set())
    assert traits(CURRENT) == (True, False, set())
    assert traits("later") == (True, True, {"DEEPSEEK_BASE_URL"})


def test_a_patch_into_a_replaced_group_counts_where_the_release_applies_it(later):
    patch = f"""
        - insert: [{{id: team, name: 'cordis:group', group: true, config: []}}]
        - {{id: team, config: [{{id: child, name: '{DSH}time-context'}}]}}
        - {{id: child, disabled: true}}
    """
    write_profile(later, patch)
    assert found(later.home, later.harnesses[CURRENT]) == [("unknown-id", "error", 3)]
    assert found(later.home, later.dsh_bin) == []
    assert Stage(Layout(later.home), RunContext(later.dsh_bin)).profile.tree().composed() == later.dump()


def test_the_env_file_may_set_what_the_release_allows(later):
    write_profile(later)
    task = "- dsh_env: {name: DEEPSEEK_BASE_URL, value: 'http://127.0.0.1:9'}"
    later.converge(task)
    assert found(later.home, later.dsh_bin) == []
    assert found(later.home, later.harnesses[CURRENT]) == [("env-name", "error", 1)]


SUBAGENT = f"{{id: s, name: '{DSH}tool-subagent', config: {{provider: spawn%s}}}}"
CONTROL = f"{{id: c, name: '{DSH}tool-subagent-control'}}"
LIST_AGENTS = f"{{id: l, name: '{DSH}tool-subagent-control/list-agents'}}"
PRESET = f"- insert: [{{id: p, name: '{DSH}agent-preset', config: {{id: p, plugins: [%s]}}}}]"
CONNECTION = "- {id: connection, inject: [%s], config: {trustedHosts: !!js \"['a', ...ctx.%s.trustedHosts]\"}}"
AZURE = (
    "- {id: llm-pi-ai, config: {providers: {%s: {}}}}\n- {id: agent-default-model, config: {provider: %s, model: m}}"
)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- {id: tool-office, disabled: true}", "- {id: tool-document, disabled: true}"),
        (PRESET % f"{{id: o, name: '{DSH}tool-office'}}", PRESET % f"{{id: o, name: '{DSH}tool-document'}}"),
        ("- {id: cordis-inspect-providers, disabled: true}", ""),
        (f"- insert: [{{id: i, name: '{DSH}session/invariant'}}]", ""),
        ("- {id: tool-subagent-list-agents, disabled: false}", ""),
        (PRESET % f"{CONTROL}, {LIST_AGENTS}", PRESET % CONTROL),
        (PRESET % LIST_AGENTS, PRESET % CONTROL.replace("id: c", "id: l")),
        (PRESET % SUBAGENT % ", backgroundMode: one-shot, enableRunInBackground: true", PRESET % SUBAGENT % ""),
        (CONNECTION % ("webRuntime", "webRuntime"), CONNECTION % ("webStartup", "webStartup")),
        (AZURE % (("azure-openai-responses",) * 2), AZURE % ("azure", "azure")),
        (
            "- {id: connection, config: {trustedHosts: [], cookieMaxAgeDays: 7}}",
            "- {id: connection, config: {trustedHosts: []}}\n- {id: authentication-token, config: {cookieMaxAgeDays: 7}}",
        ),
        (
            "- insert: [{id: g, name: 'cordis:group', group: true}]",
            "- insert: [{id: g, name: 'cordis:group', group: true, config: []}]",
        ),
    ],
)
def test_validate_names_a_rename_and_fix_applies_it(later, before, after):
    kept = "# mine\n- {id: timer, disabled: false}  # stays\n"
    write_profile(later, kept + before + "\n")
    assert ("renamed", "warning", 3) in found(later.home, later.dsh_bin)
    assert later.patch.read_text() == kept + before + "\n"
    assert found(later.home, later.dsh_bin, fix=True) == []
    assert later.patch.read_text().startswith(kept)
    assert parse("", later.patch.read_bytes()).value == parse("", (kept + after).encode()).value


def test_nothing_is_renamed_for_a_release_that_still_has_the_old_name(site):
    patch = CONNECTION % ("webRuntime", "webRuntime") + "\n- {id: tool-subagent-list-agents, disabled: false}"
    assert found(write_profile(site, patch), site.harnesses[OLDER], fix=True) == []
    patch = "- {id: cordis-inspect-providers, disabled: true}\n- {id: connection, config: {trustedHosts: [], cookieMaxAgeDays: 7}}"
    assert found(write_profile(site, patch), site.dsh_bin, fix=True) == []
    assert site.patch.read_text() == patch


def test_what_takes_a_decision_is_named_and_left(site):
    patch = PRESET % SUBAGENT % ", persona: Be brief."
    (problem,) = problems(write_profile(site, patch), site.dsh_bin, fix=True)
    assert "agentPreset" in problem.fix and site.patch.read_text() == patch


def test_fix_unlists_a_bundle_that_is_now_built_in_and_mends_a_lone_file(site):
    write_profile(site, bundles=[f"{DSH}experimental-schedule-bundle"])
    assert found(site.home, site.dsh_bin, fix=True) == [] and site.bundles() == []
    path = site.write("extra.yml", CONNECTION % ("webRuntime", "webRuntime") + "\n- {id: timer, disabled: no}\n")
    assert found(path, site.dsh_bin, fix=True) == []
    assert path.read_text() == CONNECTION % ("webStartup", "webStartup") + "\n- {id: timer, disabled: false}\n"


@pytest.mark.slow
def test_an_upgrade_applies_the_renames_and_the_harness_then_boots(site):
    site.apply(f"- dsh_runtime: {{version: {OLDER}}}")
    old = CONNECTION % ("webRuntime", "webRuntime") + f"\n- insert: [{{id: i, name: '{DSH}session/invariant'}}]\n"
    site.write(site.patch, old)
    run = site.converge(f"- dsh_runtime: {{version: {CURRENT}}}")
    assert "has the service webStartup in place of webRuntime" in run.output
    assert site.patch.read_text() == CONNECTION % ("webStartup", "webStartup") + "\n"
    assert found(site.home, boot=True) == []
    site.run("rollback")
    assert site.patch.read_text() == old


def test_a_release_that_needs_a_newer_node_says_so(site):
    site.write("dsh/package.json", json.dumps({"engines": {"node": "^98.22.3 || >=99.13.1"}}))
    script = site.write("dsh/lib/bin.js", "#!/usr/bin/env node\nrequire('node:not-yet')")
    script.chmod(0o755)
    site.env["PATH"] = os.pathsep.join([os.path.dirname(tool("node")), site.env["PATH"]])
    site.harnesses, site.version = {"later": script}, "later"
    assert "it asks for Node ^98.22.3 || >=99.13.1" in site.refused("- dsh_row: {id: timer, disabled: true}")
