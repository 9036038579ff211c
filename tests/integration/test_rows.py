import json
import stat
import subprocess

import pytest
from support import OLDER

from dshplay.harness.composition import walk_entries
from dshplay.harness.syntax.values import Js

TITLE = {"fallbackMaxWords": 5, "fallbackMaxBytes": 40, "maxTitleBytes": 80}
PLUGIN = "'@deepseek-ai/dsh-time-context'"
MADE_UP_KEYS = "vars: {dsh_accept: unknown-config-key}"


def preset_row(site, preset, row_id):
    entries = walk_entries(site.rows()[f"preset-{preset}"]["config"]["plugins"])
    return next((entry for entry in entries if entry["id"] == row_id), None)


def test_one_key_keeps_the_inherited_ones_at_every_depth(site, version):
    site.version = version
    before = site.rows()["session-telemetry-otel"]["config"]
    site.converge("- dsh_row: {id: session-telemetry-otel, config: {exporter: {timeoutMillis: 7}}}")
    assert isinstance(before["exporter"]["url"], Js)
    assert site.rows()["session-telemetry-otel"]["config"] == before | {
        "exporter": before["exporter"] | {"timeoutMillis": 7}
    }


def test_a_second_provider_keeps_the_first_and_lists_are_replaced(site):
    site.with_patch("- id: llm-pi-ai\n  config:\n    providers:\n      one: {models: [a, b]}  # mine\n")
    site.converge("- dsh_row: {id: llm-pi-ai, config: {providers: {one: {models: [c]}, two: {models: [d]}}}}")
    assert site.rows()["llm-pi-ai"]["config"] == {"providers": {"one": {"models": ["c"]}, "two": {"models": ["d"]}}}
    assert "  # mine\n" in site.patch.read_text()


def test_merge_off_unset_disabled_inject_and_keys(site):
    site.converge(
        """
        - dsh_row: {id: session-title, config: {maxTitleBytes: 1}, merge: no}
        - dsh_row: {id: permission, unset: [presets.read-only, [presets, workspace-write, approval]]}
        - dsh_row: {id: llm-pi-ai, config: {models: {gpt-4.1: 1, other: 2}}, unset: models.gpt-4.1}
        - dsh_row: {id: timer, disabled: Yes, inject: [llm], keys: {isolate: {x: true}}}
        - dsh_row: {id: goal, disabled: !!js "process.env.A ? true : false"}
    """,
        play=MADE_UP_KEYS,
    )
    rows = site.rows()
    assert rows["session-title"]["config"] == {"maxTitleBytes": 1}
    assert rows["permission"]["config"]["presets"].keys() == {"workspace-write", "danger-full-access"}
    assert rows["permission"]["config"]["presets"]["workspace-write"] == {"sandbox": "workspace-write"}
    assert rows["llm-pi-ai"]["config"] == {"models": {"other": 2}}
    assert [rows["timer"][key] for key in ("disabled", "inject", "isolate")] == [True, ["llm"], {"x": True}]
    assert rows["goal"]["disabled"] == Js("process.env.A ? true : false")


def test_config_is_typed_as_the_harness_types_it(site):
    config = "{a: on, b: 12:30, c: 2026-01-02, d: 010, e: 1.10, f: '08', g: {__jsExpr: x}, h: !unsafe '{{cwd}}'}"
    site.converge(f"- dsh_row: {{id: timer, config: {config}}}", play=MADE_UP_KEYS)
    expected = {"a": "on", "b": "12:30", "c": "2026-01-02", "d": 10, "e": 1.1, "f": "08", "g": Js("x"), "h": "{{cwd}}"}
    assert site.rows()["timer"]["config"] == expected


def test_absent_brings_back_the_inherited_values_and_the_stock_file(site):
    site.dump()
    stock = site.patch.read_bytes()
    site.apply("- dsh_row: {id: session-title, config: {maxTitleBytes: 1}}")
    site.converge("- dsh_row: {id: session-title, state: absent}")
    assert site.patch.read_bytes() == stock
    assert site.rows()["session-title"]["config"] == TITLE


def test_several_patches_for_one_id(site):
    site.with_patch(
        "- {id: timer, config: {a: 1}}\n- {id: timer, config: {a: 2}}\n- {id: timer, disabled: true}\n- {id: timer, name: other, config: {a: 9}}\n"
    )
    site.converge("- dsh_row: {id: timer, config: {a: 3}, disabled: false}", play=MADE_UP_KEYS)
    assert site.patch.read_text().splitlines()[:3] == [
        "- {id: timer, config: {a: 1}}",
        "- {id: timer, config: {a: 3}}",
        "- {id: timer, disabled: false}",
    ]
    site.converge("- dsh_row: {id: timer, state: absent}")
    assert site.patch.read_text() == "[]\n"


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ("{id: sesion-title, disabled: true}", "did you mean 'session-title'"),
        ("{id: persona, disabled: true}", "add `preset`, one of: standard"),
        ("{id: compaction-basic, config: {a: 1}}", "from their preset"),
        ("{id: tool-wbe, preset: standard, disabled: true}", "did you mean 'tool-web'"),
        ("{id: tool-web, preset: standrad, disabled: true}", "did you mean 'standard'"),
        ("{id: timer, expect_name: other, disabled: true}", "not other"),
        (f"{{id: timer, plugin: {PLUGIN}}}", "is taken"),
        (f"{{id: new, plugin: {PLUGIN}, group: timer}}", "no group 'timer'"),
        ("{id: new, plugin: no-such-package}", "which is not installed"),
        ("{id: new, plugin: ./missing.js}", "which is not there"),
    ],
)
def test_what_would_silently_do_nothing_is_refused(site, task, said):
    assert said in site.refused(f"- dsh_row: {{id: goal, disabled: true}}\n- dsh_row: {task}")
    assert not site.home.exists()


def test_dsh_accept_lets_a_new_error_through_and_old_ones_do_not_block(site):
    site.converge("- dsh_row: {id: new, plugin: no-such-package}", play="vars: {dsh_accept: [missing-package]}")
    site.converge("- dsh_row: {id: timer, disabled: true}")


def test_the_home_layer(site):
    site.converge("- dsh_row: {id: session-title, layer: home, config: {maxTitleBytes: 1}}")
    assert site.rows()["session-title"]["config"] == TITLE | {"maxTitleBytes": 1}
    assert "layer: home" in site.refused("- dsh_row: {id: session-title, config: {maxTitleBytes: 2}}")
    site.converge("- dsh_row: {id: session-title, disabled: true}")
    site.converge("- dsh_row: {id: session-title, layer: home, state: absent}")
    assert site.rows()["session-title"]["config"] == TITLE


def test_expect_name_is_written_as_a_guard(site):
    site.converge("- dsh_row: {id: timer, expect_name: '@deepseek-ai/cordis-plugin-timer', disabled: true}")
    assert "name: '@deepseek-ai/cordis-plugin-timer'" in site.patch.read_text()
    assert site.rows()["timer"]["disabled"] is True


def test_groups(site):
    site.converge(
        f"""
        - dsh_row: {{id: team, plugin: 'cordis:group'}}
        - dsh_row: {{id: child, plugin: {PLUGIN}, group: team, config: {{a: 1}}}}
        - dsh_row: {{id: loose, plugin: {PLUGIN}, config: {{b: 1}}}}
    """,
        play=MADE_UP_KEYS,
    )
    site.converge(
        f"- dsh_row: {{id: child, config: {{c: 2}}}}\n- dsh_row: {{id: loose, plugin: {PLUGIN}, group: team}}",
        play=MADE_UP_KEYS,
    )
    assert [row["config"] for row in site.rows()["team"]["config"]] == [{"a": 1, "c": 2}, {"b": 1}]
    site.converge("- dsh_row: {id: team, state: absent}")
    assert site.patch.read_text().endswith("\n[]\n")


def test_a_row_that_came_with_a_replaced_group_config_is_edited_there(site):
    site.with_patch(
        f"- insert: [{{id: team, name: 'cordis:group', group: true}}]\n- id: team\n  config: [{{id: child, name: {PLUGIN}}}]\n"
    )
    site.converge("- dsh_row: {id: child, disabled: true}")
    assert site.rows()["team"]["config"][0]["disabled"] is True


def test_rows_inside_a_preset(site):
    before = site.dump()
    inherited = preset_row(site, "standard", "tool-result-pruner")["config"]
    site.converge(f"""
        - dsh_row: {{id: tool-result-pruner, preset: standard, config: {{headChars: 9}}}}
        - dsh_row: {{id: extra, preset: standard, group: compaction, plugin: {PLUGIN}}}
    """)
    assert preset_row(site, "standard", "tool-result-pruner")["config"] == inherited | {"headChars": 9}
    assert preset_row(site, "standard", "compaction")["config"][-1]["id"] == "extra"
    assert preset_row(site, "ptc", "tool-result-pruner")["config"] == inherited
    site.converge("- dsh_row: {id: '{{ item }}', preset: standard, state: absent}\n  loop: [tool-result-pruner, extra]")
    assert site.dump() == before
    assert site.patch.read_text().endswith("\n[]\n")


def test_the_older_harness_has_no_preset_rows(site):
    site.version = OLDER
    assert "keeps no presets" in site.refused("- dsh_row: {id: persona, preset: standard, disabled: true}")


def test_a_script_beside_the_playbook_is_copied_and_goes_with_its_row(site):
    site.write("files/notes.mjs", "export function apply() {}\n")
    site.converge("- dsh_row: {id: notes, plugin: files/notes.mjs}")
    site.write("files/notes.mjs", "export function apply() { }\n")
    site.converge("- dsh_row: {id: notes, plugin: notes.mjs}")
    copy = site.profile / ".dshplay/plugins/notes/notes.mjs"
    assert site.rows()["notes"]["name"] == copy.as_uri()
    assert "{ }" in copy.read_text()
    site.converge("- dsh_row: {id: notes, state: absent}")
    assert not copy.exists()


def test_a_symlinked_file_stays_linked_and_keeps_its_mode(site):
    target = site.write("dotfiles/patch.yml", "[]\n")
    target.chmod(0o640)
    site.dump()
    site.patch.unlink()
    site.patch.symlink_to(target)
    site.converge("- dsh_row: {id: timer, disabled: true}")
    assert site.patch.is_symlink()
    assert target.read_text() == "- id: timer\n  disabled: true\n"
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


@pytest.mark.slow
def test_restated_keys_follow_their_bundle_and_asked_keys_stay(site):
    site.bundle("demo", config={"asked": 1, "pinned": 1, "restated": 1, "dropped": 1})
    bundle = "- dsh_bundle: {name: demo, source: demo}\n"
    site.converge(bundle + "- dsh_row: {id: demo, config: {asked: 2, pinned: 1}}")
    site.bundle("demo", config={"asked": 3, "pinned": 3, "restated": 3, "added": 3})
    site.converge(bundle)
    assert site.rows()["demo"]["config"] == {"asked": 2, "pinned": 1, "restated": 3, "added": 3}


def test_an_edit_that_keeps_size_and_time_is_noticed(site):
    task = "- dsh_row: {id: session-title, config: {maxTitleBytes: 11}}"
    site.apply(task)
    subprocess.run(
        ["sh", "-c", 'cp -p "$0" old; sed -i s/11/22/ "$0"; touch -r old "$0"', site.patch], cwd=site.root, check=True
    )
    site.apply(task, "--check", "--fail-on-drift", rc=3)


def test_a_broken_patch_file_is_named_and_left_alone(site):
    site.with_patch("[]\n- id: timer\n")
    assert "cordis.patch.yml:1:1: rows follow `[]`" in site.refused("- dsh_row: {id: timer, disabled: true}")


def test_a_secret_in_a_row_is_masked_and_makes_the_file_private(site):
    site.with_patch("- id: timer\n  config:\n    password: hunter-old\n").chmod(0o644)
    site.env["MY_TOKEN"] = "s3cr3t-value"
    run = site.converge(
        "- dsh_row: {id: timer, config: {header: \"Bearer {{ lookup('env', 'MY_TOKEN') }}\"}}", play=MADE_UP_KEYS
    )
    assert "s3cr3t" not in run.output and "hunter" not in run.output and "+    header: Bearer ****" in run.output
    assert stat.S_IMODE(site.patch.stat().st_mode) == 0o600


def test_the_diff_of_a_long_file_shows_each_task_s_own_patch(site):
    site.with_patch(
        "".join(f"- insert: [{{id: row{n}, name: 'cordis:group', config: {{size: {n}}}}}]\n" for n in range(60))
    )
    run = site.apply(
        "- dsh_row: {id: row7, config: {size: 0, token: s3cr3t}}\n- dsh_row: {id: timer, disabled: true}", "--diff"
    )
    changed = [
        [" ".join(line.split()) for line in task["diff"].splitlines() if line[0] in "+-"][2:]
        for task in run.host["tasks"]
    ]
    assert changed == [["- size: 7", "+ size: 0", "+ token: ********"], ["+- id: timer", "+ disabled: true"]]


def test_the_diff_of_a_long_row_shows_only_the_part_that_changes(site):
    servers = {f"s{n}": {"args": ["--token", f"s3cr3t{n}", *map(str, range(60))]} for n in range(60)}
    site.with_patch(json.dumps([{"insert": [{"id": "many", "name": "cordis:group", "config": servers}]}]))
    args = ["--token", "n3w-s3cr3t", *map(str, range(60))]
    run = site.apply(f"- dsh_row: {{id: many, config: {{s7: {{args: {json.dumps(args)}}}}}}}", "--diff")
    diff = run.host["tasks"][0]["diff"]
    assert "only the changed parts" in diff and "s7:" in diff and "s6:" not in diff and "s3cr3t" not in diff
