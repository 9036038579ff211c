"""A config key that its plugin would ignore is refused in a task, and a warning in a file."""

import shutil

import pytest
from support.findings import found, problems, write_profile

from dshplay.harness.composition import Tree
from dshplay.harness.config_keys import undeclared_keys
from dshplay.store.release import Release

SLIP = "- dsh_row: {id: session-log-deepseek, config: {enabeld: false}}"
# It declares `level` and `limits.depth`, reads `extra` without declaring it, and may read `maybe`.
PLUGIN = """
    import fs from "node:fs";
    import z from "@deepseek-ai/schemastery";
    fs.appendFileSync("%s", "x");
    export const Config = z.object({ level: z.number(), limits: z.object({ depth: z.number() }) });
    const pick = (settings) => settings.maybe;
    export function apply(ctx, config) { console.log(config.extra, pick(config)) }
"""
READING = "reading the config schemas"
BUNDLE = "- dsh_bundle: {name: demo, source: demo}\n"


def imports(site):
    log = site.root / "imports"
    return len(log.read_text()) if log.exists() else 0


def with_schema(site):
    return site.bundle("demo", config={"level": 1}, code=PLUGIN % (site.root / "imports").as_posix())


def test_a_slip_on_a_privacy_switch_fails_at_its_task_on_each_release(site, version):
    site.version = version
    said = site.refused(SLIP)
    assert "play.yml:4" in said and "did you mean 'enabled'" in said


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ("{id: session-title, config: {MaxTitleBytes: 9}}", "did you mean 'maxTitleBytes'"),
        ("{id: tool-result-pruner, preset: standard, config: {headChras: 9}}", "did you mean 'headChars'"),
        ("{id: llm-pi-ai, config: {providers: {a: {models: [{id: m, contextWindwo: 1}]}}}}", "'contextWindow'"),
        ("{id: a, plugin: '@deepseek-ai/dsh-mcp-client', config: {comand: x}}", "did you mean 'command'"),
        ("{id: a, preset: ptc, plugin: '@deepseek-ai/dsh-persona', config: {prefx: x}}", "did you mean 'prefix'"),
        ("{id: llm, config: {a: 1}}", "takes no config"),
        ("{id: timer, config: {enabled: false}}", "`disabled: true`"),
        (
            "{id: a, plugin: '@deepseek-ai/dsh-agent-preset', config: {id: a, plugins: "
            "[{id: p, name: '@deepseek-ai/dsh-persona', config: {sufix: x}}]}}",
            "did you mean 'suffix'",
        ),
    ],
)
def test_a_task_that_sets_an_ignored_key_is_refused(site, task, said):
    assert said in site.refused(f"- dsh_row: {task}")


def test_a_patch_file_that_a_task_copies_in_is_checked_too(site):
    write_profile(site)
    site.write("rows.yml", "- id: goal\n  config: {defaultMaxGoalRunds: 3}\n")
    assert "did you mean 'defaultMaxGoalRounds'" in site.refused(f"- copy: {{src: rows.yml, dest: '{site.patch}'}}")


def test_a_key_already_in_the_file_is_a_warning_on_every_apply_until_it_is_unset(site):
    write_profile(site, "- id: session-log-deepseek\n  config:\n    enabeld:\n      false\n")
    assert found(site.home, site.dsh_bin) == [("unknown-config-key", "warning", 3)]
    task = "- dsh_row: {id: goal, config: {defaultMaxGoalRounds: 3}}"
    runs = [site.apply(task), site.apply(task)]
    assert [(run.host["changed"], run.output.count("did you mean 'enabled'")) for run in runs] == [(1, 1), (0, 1)]
    assert "enabeld" in site.refused(SLIP)
    assert "did you mean" not in site.apply("- dsh_row: {id: session-log-deepseek, unset: enabeld}").output


def test_a_key_inside_a_preset_in_a_file_is_found_at_its_line(site):
    patch = """
        - insert:
            - id: mine
              name: '@deepseek-ai/dsh-agent-preset'
              config:
                id: mine
                plugins:
                  - id: tools
                    name: cordis:group
                    group: true
                    config:
                      - {id: persona, name: '@deepseek-ai/dsh-persona', config: {prefix: a, sufix: b}}
    """
    assert found(write_profile(site, patch), site.dsh_bin) == [("unknown-config-key", "warning", 11)]


@pytest.mark.parametrize(
    "task",
    [
        "{id: plan-mode, preset: standard, config: {anything: 1}}",  # it has no schema, and checks its config itself
        "{id: session-telemetry-otel, config: {exporter: {anything: 1}}}",  # handed on to a library
        "{id: a, plugin: '@deepseek-ai/dsh-mcp-client', config: {env: {ANY_NAME: x}, headers: {X-Any: y}}}",
        "{id: a, plugin: '@deepseek-ai/dsh-acp', config: {stream: !!js undefined}}",  # read, and not in its schema
    ],
)
def test_a_key_that_a_built_in_plugin_reads_passes_without_a_word(site, task):
    assert "config key" not in site.apply(f"- dsh_row: {task}").output


def test_every_key_in_the_harness_s_own_bundles_is_declared(harnesses, version):
    release = Release.of(harnesses[version])
    rows = [row for name in release.bundles for row in Tree([release.layer(name)]).rows_with_presets()]
    described = [(row, keys) for row in rows if (keys := release.plugin_keys(row.name))]
    assert len(described) > 0.9 * len(rows) > 100
    assert [key for row, keys in described for key in undeclared_keys(keys.shape, row.values.get("config"))] == []


def test_a_third_party_schema_is_read_once_for_each_content(site):
    bundle = with_schema(site)
    said = site.refused(BUNDLE + "- dsh_row: {id: demo, config: {limits: {dpeth: 1}}}")
    assert "did you mean 'depth'" in said and READING in said
    run = site.apply(BUNDLE + "- dsh_row: {id: demo, config: {extra: 1, maybe: 1}}")
    assert "may ignore, the config key 'maybe'" in run.output and "'extra'" not in run.output
    assert READING not in run.output
    code = bundle / "index.js"
    code.write_text(code.read_text().replace("level:", "lever:"))
    assert "did you mean 'lever'" in site.refused(BUNDLE + "- dsh_row: {id: demo, config: {levre: 1}}")


def test_the_schema_of_a_script_beside_the_playbook_is_read_too(site):
    site.write("notes.mjs", PLUGIN % (site.root / "imports").as_posix())
    assert "did you mean 'level'" in site.refused("- dsh_row: {id: notes, plugin: notes.mjs, config: {levle: 1}}")


def test_only_validate_boot_runs_a_third_party_plugin_and_later_runs_know_its_keys(site):
    write_profile(site, "- {id: demo, config: {level: 1, levle: 2}}", ["demo"], ["demo"])
    shutil.copytree(with_schema(site), site.profile / "node_modules/demo")
    site.playbook("- dsh_row: {id: demo, config: {level: 2}}")
    site.run("apply", "play.yml", "--check")
    assert (found(site.home, site.dsh_bin), imports(site)) == ([], 0)
    assert "did you mean 'level'" in site.run("validate", site.home, "--boot", "--dsh-bin", site.dsh_bin).stdout
    before = imports(site)
    assert (found(site.home, site.dsh_bin), imports(site)) == ([("unknown-config-key", "warning", 1)], before)


def test_a_home_with_ignored_keys_is_captured_as_a_playbook_that_applies(site):
    write_profile(site, "- {id: goal, disabled: true, config: {gone: 1}}")
    site.write("captured.yml", site.run("capture", "--dsh-bin", site.dsh_bin).stdout)
    assert site.run("apply", "captured.yml", "--json").host["changed"] == 0


def test_validate_finds_the_slip_in_a_playbook(site):
    (problem,) = problems(site.playbook(SLIP))
    assert (problem.rule, problem.position.line, problem.fix) == ("unknown-config-key", 4, "did you mean 'enabled'?")
