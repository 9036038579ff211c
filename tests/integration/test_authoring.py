import json
import re
import runpy

import jsonschema
import pytest
import yaml
from support import CORPUS, ROOT, snapshot

from dshplay.harness.syntax.document import parse
from dshplay.harness.syntax.values import Js


def dump_anywhere(site, home):
    """The tree, with the home's own path taken out of file addresses."""
    return json.dumps(site.dump(home=home), default=repr, sort_keys=True).replace(str(home), "HOME")


def assert_captured_faithfully(site):
    playbook = site.run("capture", "--dsh-bin", site.dsh_bin).stdout
    site.write("captured.yml", playbook)
    before = snapshot(site.home)
    assert site.run("apply", "captured.yml", "--json").host["changed"] == 0
    assert snapshot(site.home) == before
    site.run("apply", "captured.yml", "-e", f"dsh_home={site.root / 'copy'}")
    assert dump_anywhere(site, site.root / "copy") == dump_anywhere(site, site.home)
    return playbook


@pytest.mark.parametrize(
    "path", [path for path in CORPUS if not re.search("dh-workspace__[12]", path.stem)], ids=lambda path: path.stem
)
@pytest.mark.slow_but("__3")
def test_capture_of_public_files(site, path):
    site.with_patch(path.read_bytes())
    assert_captured_faithfully(site)


def test_capture_is_readable_and_holds_no_secret(site):
    site.bundle("demo", config={"a": 1, "b": {"c": 2, "d": 3}})
    site.apply(
        "- dsh_bundle: {name: demo, source: demo}\n- dsh_credential: {name: MY_KEY, value: s3cr3t-1}\n- dsh_env: {name: MY_URL, value: s3cr3t-2}"
    )
    site.write(site.profile / "local.mjs", "export function apply() {}")
    site.write(site.home / "cordis.patch.yml", "- {id: goal, disabled: false}")
    site.with_patch("""
        - {id: demo, config: {a: 1, b: {c: 9}}}
        - {id: gone, config: {token: s3cr3t-3}}
        - {id: goal, disabled: true}
        - {id: timer, remove: true, config: }
        - insert:
            - id: team
              name: cordis:group
              group: true
              isolate: {x: true}
              config:
                - {id: local, name: ./local.mjs, config: {apiKey: s3cr3t-4, dir: '{{cwd}}', at: !!js process.cwd()}}
    """)
    site.env |= {"MY_KEY": "s3cr3t-1", "MY_URL": "s3cr3t-2", "LOCAL_API_KEY": "s3cr3t-4"}
    playbook = assert_captured_faithfully(site)
    assert "s3cr3t" not in playbook and "# - id: gone" in playbook
    assert "- dsh_row: {id: demo, config: {b: {c: 9}}, unset: [b.d]}" in playbook
    assert "dsh_accept:\n      - unknown-id\n      - unknown-key" in playbook
    assert site.rows(home=site.root / "copy")["team"]["config"][0]["config"]["at"] == Js("process.cwd()")


def test_render_prints_what_apply_leaves_and_touches_no_home(site):
    site.playbook("- dsh_runtime: {version: 0.2.1rc2}\n- dsh_row: {id: session-title, config: {maxTitleBytes: 9}}")
    rendered, composed = site.run("render", "play.yml").stdout, site.run("render", "play.yml", "--composed").stdout
    assert not site.home.exists()
    site.run("apply", "play.yml")
    assert rendered == site.patch.read_text()
    assert parse("composed", composed.encode()).value == site.dump()
    assert "# == @deepseek-ai/dsh-base, patched by the profile's patch\n- id: session-title\n" in composed


def test_render_for_each_host(site):
    site.write("hosts.yml", "all: {hosts: {one: {size: 1}, two: {size: 2}}}")
    site.write(
        "site.yml",
        """
        - hosts: all
          vars: {dsh_accept: unknown-config-key}
          tasks:
            - dsh_runtime: {version: 0.2.1rc2}
            - dsh_row: {id: timer, config: {size: "{{ size }}", key: "{{ lookup('env', 'MY_TOKEN') }}"}}
    """,
    )
    site.env["MY_TOKEN"] = "s3cr3t"
    printed = site.run("render", "site.yml", "-i", "hosts.yml").stdout
    assert [document[0]["config"]["size"] for document in yaml.safe_load_all(printed)] == [
        1,
        2,
    ] and "s3cr3t" not in printed
    site.run("render", "site.yml", "-i", "hosts.yml", "-l", "two", "--out", "out")
    assert [str(path.relative_to(site.project)) for path in site.project.glob("out/**/*.yml")] == [
        "out/two/profiles/web/cordis.patch.yml"
    ]
    assert (
        "no row has the id" in site.run("render", site.playbook("- dsh_row: {id: nope, disabled: true}"), rc=1).stderr
    )


def test_an_unopened_vault_does_not_stop_render(site):
    site.write("vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n3132\n")
    tasks = """
        - dsh_row: {id: system-prompt, config: {personaPrefix: "{{ vault_persona }}"}}
        - {debug: {msg: "{{ item }}"}, loop: "{{ vault_list }}"}
    """
    run = site.run("render", site.playbook(tasks, "vars_files: [vault.yml]"))
    assert "personaPrefix: placeholder" in run.stdout and run.stderr.count("warning:") == 2


def test_check_mode_carries_one_play_into_the_next(site):
    site.write(
        "site.yml",
        "- hosts: localhost\n  tasks: [{dsh_runtime: {version: 0.2.1rc2}}]\n- hosts: localhost\n  tasks: [{dsh_row: {id: timer, disabled: true}}]\n",
    )
    assert site.run("apply", "site.yml", "--check", "--json").statuses == ["changed", "changed"]
    assert not site.home.exists()


def test_init_makes_a_project_that_passes_its_own_ci_step(site):
    site.run("init")
    workflow = yaml.safe_load((site.project / ".github/workflows/dshplay.yml").read_text())
    assert "errors=0 warnings=0" in site.run(*workflow["jobs"]["validate"]["steps"][-1]["run"].split()[1:-2]).stdout
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    site.run(*hook["entry"].split()[1:])
    assert "would overwrite" in site.run("init", rc=2).stderr


def test_doc(site):
    assert "dsh_row" in site.run("doc").stdout
    assert "merge: true or false (true)" in site.run("doc", "dsh_row").stdout
    assert "(error)" in site.run("doc", "duplicate-id").stdout
    assert "did you mean 'dsh_row'" in site.run("doc", "dsh_rwo", rc=2).stderr


def test_generated_files_are_current(harnesses):
    for name, text in runpy.run_path(str(ROOT / "tools/generate.py"))["files"]().items():
        assert (ROOT / name).read_text("utf-8") == text, f"{name} is stale: run `make docs`"


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (
            "playbook",
            [
                *ROOT.glob("playbooks/*.yml"),
                *ROOT.glob("playbooks/community/*.yml"),
                ROOT / "templates/project/site.yml",
            ],
            "[{hosts: a, tasks: [{dsh_row: {id: a, disbled: true}}]}]",
        ),
        ("inventory", [ROOT / "templates/project/inventory.yml"], "{all: {host: {}}}"),
        ("patch", [*ROOT.glob("playbooks/files/*/cordis.patch.yml")], "[{id: a, remove: true}]"),
        ("manifest", [*ROOT.glob("playbooks/files/*/package.json")], "{dsh: {bundle: {}}}"),
        ("community/dsh-power-after-task", [], "{defaultAction: hibernate}"),
        ("community/dsh-phoenix", [], "{defer_policy: never}"),
        ("community/dsh-goal-restart", [], "{limit: 3}"),
    ],
)
def test_published_schemas(schema, good, bad):
    loaded = json.loads((ROOT / f"schemas/{schema}.json").read_text())
    jsonschema.Draft7Validator.check_schema(loaded)
    for path in good:
        jsonschema.validate(yaml.safe_load(path.read_text()), loaded)
    assert not jsonschema.Draft7Validator(loaded).is_valid(yaml.safe_load(bad))
