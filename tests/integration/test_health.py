"""A change is judged by whether an agent can work afterwards, in a trial copy and live."""

import json
import os
import shutil
import subprocess

import pytest
from support import CURRENT, SHARED, free_port, snapshot
from support.sick import VETO, browser_bundle, list_by_hand, stray_log
from support.team_home import write_team_home

from dshplay.harness.layout import Layout
from dshplay.service.keeper_client import Client

RUNTIME = f"- dsh_runtime: {{version: {CURRENT}}}\n"
# Expressions, so that only a boot knows their values.
BAD_PRESET = "- dsh_row: {id: agent-preset-registry, config: {default: !!js \"'standart'\"}}\n"
BAD_PROVIDER = "- dsh_row: {id: agent-default-model, config: {provider: !!js \"'office'\"}}\n"


def mcp(config):
    return f"- dsh_row: {{id: wiki, plugin: '@deepseek-ai/dsh-mcp-client', config: {{serverName: wiki, {config}}}}}\n"


def refuses(live, tasks, *said):
    """The trial refuses it, and neither the process nor its files have been touched."""
    before = live.status()["boot_id"], snapshot(live.site.home / "profiles"), live.layout.service.read_bytes()
    output = live.run("apply", live.site.playbook(tasks), rc=1).output
    assert all(each in output for each in ("in the trial boot", *said)) and "draining" not in output, output
    assert (live.status()["boot_id"], snapshot(live.site.home / "profiles"), live.layout.service.read_bytes()) == before
    return output


def test_a_change_that_would_stop_new_sessions_leaves_the_live_harness_untouched(live):
    live.start()
    refuses(live, live.tasks(BAD_PRESET), "the presets are: standard, ptc", "did you mean 'standard'")
    refuses(live, live.tasks(BAD_PROVIDER), "the default provider 'office' does not exist", "deepseek-official")


@pytest.mark.slow
def test_every_other_way_to_break_an_agent_is_refused_too(live):
    site = live.start().site
    site.write("broken.mjs", "export function apply() { throw new Error('no persona') }")
    site.write("veto.mjs", VETO)
    browser_bundle(site, "dial", "window.__ModuleLoader__.load({ id: ['the', 'dial'].join('-'), factory() {} })")
    for change, said in {
        "- dsh_row: {id: agent-default-model, config: {model: !!js \"'deepseek-flsh'\"}}": "mean 'deepseek-flash'",
        "- dsh_row: {id: agent-default-model, config: {reasoningEffort: !!js \"'hgh'\"}}": "reasoning effort",
        f"- dsh_row: {{id: own, preset: minimal, plugin: {site.project}/broken.mjs}}": "preset 'minimal'",
        "- dsh_row: {id: persona, preset: standard, config: {prefix: !!js \"'{' + '{name}' + '}'\"}}": "unknown prompt",
        "- dsh_row: {id: veto, plugin: veto.mjs}": "vetoed",
        "- dsh_bundle: {name: dial, source: dial}": "registers as 'the-dial'",
        mcp("transport: stdio, command: !!js \"'wiki-mcp'\""): "wiki-mcp, does not exist",
    }.items():
        refuses(live, live.tasks(change), said)


@pytest.mark.slow
def test_bad_arguments_are_found_before_the_harness_is_stopped(live, version):
    live.site.version = version
    tasks = live.start().tasks().replace("env:", "args: [--trusted-host, 'http://a.test'], env:")
    output = refuses(live, tasks)
    assert "is not a bare host[:port]" in output.split("does not boot:\n")[1].splitlines()[0]


@pytest.mark.slow
def test_a_working_key_is_not_taken_away_unless_that_is_accepted(live):
    tasks = live.start().tasks().replace("value: any-key", "state: absent")
    refuses(live, tasks, "has no key", "dsh_accept")
    live.apply(tasks, play="vars: {dsh_accept: [missing-credential]}")
    assert "any-key" not in live.layout.credentials.read_text()


@pytest.mark.slow
def test_an_outside_server_that_is_down_is_only_a_warning(live):
    down = mcp(f"transport: streamable-http, url: 'http://127.0.0.1:{free_port()}/mcp'")
    output = live.start().run("apply", live.site.playbook(live.tasks(down))).output
    assert "the MCP server 'wiki' has given no tools" in output


@pytest.mark.slow
@pytest.mark.parametrize("key", ["two\u2028lines", "Bearer sk-5f2a91c7d3"], ids=["two lines", "two words"])
def test_a_malformed_key_is_refused_before_a_running_goal_can_fail_on_it(live, key):
    live.start(f"- dsh_credential: {{name: ODD_KEY, value: '{key}'}}\n").goal("goal")
    change = live.tasks("- dsh_row: {id: llm-deepseek, config: {apiKeyEnv: ODD_KEY}}")
    assert key not in refuses(live, change, "no key that it can use", "ODD_KEY")
    live.goes_on("goal")


def test_a_sound_team_home_has_no_warning_and_the_check_leaves_no_trace(live):
    site = live.site
    write_team_home(site, live.model.url)
    service = f"- dsh_service: {{manager: process, port: {live.port}, env: {json.dumps(live.env)}}}"
    output = live.run("apply", site.playbook(RUNTIME + service)).output
    assert "booting a trial copy" in output and "warning" not in output.lower()

    def users_files():
        return {path: entry for path, entry in snapshot(site.home).items() if not path.startswith(".dshplay")}

    before = users_files()
    with Client.connect(Layout(site.home)) as keeper:
        facts = keeper.ask("health", depth="thorough")
    assert [each["hasTools"] for each in facts["mcp"]] == [True, True] and facts["unchecked"] == {}
    assert facts["presets"]["default"] == "reviewer" and facts["model"]["models"] == ["team-large", "team-small"]
    assert users_files() == before and not list(site.home.glob("sessions/*/*"))
    assert live.log_in().api.sessions() == {} and live.model.requests == []


@pytest.mark.slow
def test_a_first_start_in_which_no_session_could_start_is_refused(live):
    output = live.site.refused(live.tasks(BAD_PRESET))
    assert "the default preset 'standart' does not exist" in output and not list(live.site.processes())


@pytest.mark.slow
def test_an_install_into_a_stopped_home_is_tried_first(site):
    site.apply(RUNTIME)
    site.bundle("veto", code=VETO)
    output = site.refused(RUNTIME + "- dsh_bundle: {name: veto, source: veto}")
    assert "no session can start on the default preset 'standard': " in output and "vetoed" in output


@pytest.mark.slow
def test_a_stopped_home_that_did_not_boot_before_still_takes_an_install(site):
    site.apply(RUNTIME)
    site.write(site.home / "plugins/crash.mjs", "process.exit(3)")
    site.with_patch("- insert: [{id: crash, name: ../../plugins/crash.mjs}]")
    site.bundle("demo")
    output = site.run("apply", site.playbook(RUNTIME + "- dsh_bundle: {name: demo, source: demo}")).output
    assert "does not boot" in output and site.bundles() == ["demo"]


@pytest.mark.slow
def test_half_a_repair_stands_though_the_play_fails_until_a_session_can_start(live):
    site = live.site
    site.apply(live.runtime() + BAD_PRESET + BAD_PROVIDER)
    assert "no agent can work" in live.run("apply", site.playbook(live.tasks()), rc=1).output
    preset = "- dsh_row: {id: agent-preset-registry, config: {default: standard}}\n"
    output = live.run("apply", site.playbook(live.tasks(preset)), rc=1).output
    assert "'office' does not exist" in output and "standart" not in site.patch.read_text()
    assert "'office' does not exist" in live.run("apply", "play.yml", rc=1).output  # with nothing to change
    live.apply(live.tasks(preset + "- dsh_row: {id: agent-default-model, config: {provider: deepseek-official}}"))
    live.log_in().session("works")


@pytest.mark.slow
def test_a_plugin_that_has_always_vetoed_sessions_fails_the_first_start(live):
    live.site.apply(live.runtime())
    live.site.write(live.site.home / "plugins/veto.mjs", VETO)
    live.site.with_patch("- insert: [{id: veto, name: ../../plugins/veto.mjs}]")
    output = live.run("apply", live.site.playbook(live.tasks()), rc=1).output
    assert "no agent can work" in output and "vetoed" in output
    live.apply(live.tasks("- dsh_row: {id: veto, disabled: true}"))


@pytest.mark.slow
def test_a_plugin_that_is_added_by_hand_and_vetoes_sessions_shows_until_one_opens(live, version):
    site, live.site.version = live.site, version
    live.start().session("before")
    vetoes = f"fs.existsSync('{live.file('cue')}')"
    plugin = site.write(
        site.home / "plugins/veto.mjs", "import fs from 'fs';" + VETO.replace("throw", f"if ({vetoes}) throw")
    )
    site.with_patch(f"{site.patch.read_text().replace('[]', '')}\n- insert: [{{id: veto, name: {plugin}}}]")
    live.until(lambda: "veto" in live.api.rows())
    live.file("cue").touch()
    with pytest.raises(Exception, match="vetoed"):
        live.api.create(live.cwd, "refused")
    assert all(each in live.run("status").output for each in ("degraded", "vetoed"))
    assert "no agent can work" in live.run("apply", site.playbook(live.tasks()), rc=1).output
    live.file("cue").unlink()
    live.session("after")
    assert "degraded" not in live.run("status").output


@pytest.mark.slow
def test_a_restart_that_would_meet_a_bad_log_is_refused(live):
    boot = live.start().status()["boot_id"]
    log = stray_log(live.site)
    assert str(log) in live.run("restart", rc=1).stderr and live.status()["boot_id"] == boot


@pytest.mark.slow
def test_a_change_after_which_agents_stop_working_during_the_soak_is_rolled_back(live):
    live.start().site.write(
        "late.mjs",
        """
        import fs from "node:fs";
        export const inject = ["agentDefaultModel"];
        export function apply(ctx, { cue }) {
          const selection = Object.getPrototypeOf(ctx.agentDefaultModel), sound = selection.currentSelection;
          selection.currentSelection = function () { return fs.existsSync(cue) ? { provider: "gone", model: "m" } : sound.call(this) };
        }
        """,
    )
    live.site.playbook(
        live.tasks(f"- dsh_row: {{id: late, plugin: late.mjs, config: {{cue: {live.file('cue')}}}}}"), "soak: 8s"
    )
    process = live.site.start("apply", "play.yml", "--json")
    assert any("soaking" in line for line in process.stderr)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(4)
    live.file("cue").touch()
    output = "".join(process.communicate())
    assert process.returncode == 1 and "'gone' does not exist" in output and "late" not in live.site.patch.read_text()


@pytest.mark.slow
def test_the_copy_has_the_sessions_headers_and_the_workspaces_but_touches_no_data(live):
    site, outside = live.site, live.site.root / "outside"
    site.write(outside / "notes/old", "kept")
    site.write(
        "writer.mjs",
        f"""
        import fs from "node:fs";
        export const inject = ["sessionPersistence"];
        export async function apply(ctx, {{ dataDir }}) {{
          const [home, stored] = [process.env.DSH_HOME, await ctx.sessionPersistence.list()];
          const seen = [stored.map(({{ header }}) => header.id), fs.readdirSync(dataDir), fs.existsSync(home + "/storages/workspace.json")];
          fs.writeFileSync("{site.root}/seen.json", JSON.stringify(seen));
          fs.writeFileSync(dataDir + "/old", "overwritten");
        }}
        """,
    )
    live.start(f"- dsh_row: {{id: session-persistence-jsonl, config: {{root: {outside}/sessions}}}}").session("stored")
    live.settled()
    stopped = live.tasks().replace("manager:", "state: stopped, manager:")
    live.apply(stopped + f"- dsh_row: {{id: writer, plugin: writer.mjs, config: {{dataDir: {outside}/notes}}}}")
    before = snapshot(outside), snapshot(site.home)
    site.run("validate", site.home, "--boot")
    assert json.loads((site.root / "seen.json").read_text()) == [["stored"], ["old"], True]
    assert (snapshot(outside), snapshot(site.home)) == before


@pytest.mark.slow
def test_data_whose_place_a_plugin_works_out_itself_is_changed_only_in_the_copy(site, version):
    site.version, site.env["TMPDIR"] = version, str(site.write(site.root / "tmp/keep", "").parent)
    site.apply(f"- dsh_runtime: {{version: {version}}}")
    for name in ("notes.json", "stale", "inbox/first"):
        site.write(site.user / ".memory" / name, "real")
    plugin = site.write(
        "memory.mjs",
        """
        import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
        import fs from "node:fs/promises";
        import os from "node:os";
        import { DatabaseSync } from "node:sqlite";
        export async function apply(_ctx, { dataDir }) {
          const folder = os.homedir() + "/.memory";
          appendFileSync(folder + "/notes.json", " and more");
          await fs.rm(folder + "/stale");
          await fs.rename(folder + "/inbox", folder + "/read");
          await fs.mkdir(dataDir, { recursive: true });
          new DatabaseSync(dataDir + "/index.db").exec("create table notes (text)");
          const seen = [readFileSync(folder + "/notes.json", "utf8"), readdirSync(folder + "/read"), readdirSync(dataDir)];
          writeFileSync(os.tmpdir() + "/seen.json", JSON.stringify(seen));
        }
        """,
    )
    site.with_patch(
        f"- insert: [{{id: memory, name: {plugin}, config: {{dataDir: !!js \"process.env.HOME + '/a/b'\"}}}}]"
    )
    before = snapshot(site.user)
    site.run("validate", site.home, "--boot")
    assert json.loads((site.root / "tmp/seen.json").read_text()) == ["real and more", ["first"], ["index.db"]]
    assert snapshot(site.user) == before


@pytest.mark.slow
def test_validate_boot_names_a_skipped_skill_and_a_browser_script_that_cannot_run(site, version):
    site.version = version
    site.apply(f"- dsh_runtime: {{version: {version}}}")
    skill = site.write(site.user / ".agents/skills/tidy/SKILL.md", "---\nname: Tidy Up\ndescription: Tidies.\n---\n")
    list_by_hand(site, {"sound": "export function apply() {}"})
    browser_bundle(site, "dial", "export function apply() {}")
    site.with_patch(f"- insert: [{{id: dial, name: {site.project}/dial/index.js}}]")
    output = site.run("validate", site.home, "--boot", rc=1).output
    assert f"skips the skill {skill}: invalid skill name" in output and "dial does not run in a page" in output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("default-preset-unknown", "standard"),
        ("default-provider-unknown", "'office'"),
        ("client-id-mismatch", "@example/clock"),
        ("boot-failure-cause-cut", "not a bare host[:port]"),
    ],
)
def test_the_publicly_reported_changes_are_refused(live, case, said):
    source = SHARED / "unworkable" / case
    if not source.exists():
        pytest.skip("it needs the shared cases")
    site, boot = live.site, live.start().status()["boot_id"]
    shutil.copytree(source, site.project / case, copy_function=shutil.copyfile)
    os.chmod(site.project / case, 0o700)
    text = (source / "change.yml").read_text().replace("3080", str(live.port))
    site.write(f"{case}/change.yml", text.replace("{{ playbook_dir }}/home", str(site.home)))
    assert said in live.run("apply", f"{case}/change.yml", rc=1).output and live.status()["boot_id"] == boot


def test_a_trial_does_not_prepare_the_page_s_forms(site):
    """That takes the harness time by the square of the patched rows."""
    code = 'export function apply(ctx) { ctx.on("settings/document-updated", () => process.exit(3)) }'
    site.bundle("strict", code=code)
    assert "booting a trial copy" in site.apply("- dsh_bundle: {name: strict, source: strict}").output
