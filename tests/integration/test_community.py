"""The playbooks for the community's plugins, on stand-in bundles with the plugins' names and rows."""

import json
import uuid

import pytest
from support import ROOT, free_port

PLAYBOOKS = ROOT / "playbooks/community"
# The two ids that nobody knows are new in each run, so that no playbook can name them.
PLUGINS = {
    "power-after-task": ("dsh-power-after-task", "power-after-task"),
    "self-restart": ("dsh-self-restart", f"row-{uuid.uuid4().hex}"),
    "launcher": ("@dsh-external/dsh-launcher", f"row-{uuid.uuid4().hex}"),
    "phoenix": ("dsh-phoenix", "dsh-phoenix"),
    "goal-restart": ("dsh-goal-restart", "goal-restart"),
}


def stand_in(site, playbook):
    package, row = PLUGINS[playbook]
    return site.bundle(package, patch=json.dumps([{"insert": [{"id": row, "name": package, "disabled": True}]}]))


def apply(site, playbook, rc=0, **variables):
    variables |= {"dsh_bin": str(site.dsh_bin)}
    return site.run(
        "apply", PLAYBOOKS / f"{playbook}.yml", "-i", "localhost,", "--json", "-e", json.dumps(variables), rc=rc
    )


def install(site, playbook, **variables):
    site.write("bin/systemctl", '#!/bin/sh\necho "$@" >> ~/systemctl').chmod(0o755)
    site.env["PATH"] = f"{site.project}/bin:{site.env['PATH']}"
    return apply(site, playbook, source=str(stand_in(site, playbook)), **variables)


@pytest.mark.parametrize("playbook", ["launcher", "goal-restart", "self-restart"])
@pytest.mark.slow
def test_a_plugin_is_installed_and_its_row_switched_on(site, playbook):
    profile = "desktop" if playbook == "self-restart" else "web"
    site.apply("- dsh_profile: {template: web}", play=f"vars: {{dsh_profile: {profile}}}")
    assert [install(site, playbook).host["changed"] for _ in range(2)] == [2, 0]
    (site.home / "profiles" / profile).rename(site.home / "profiles/seen")  # the command cannot open `desktop`
    assert site.rows(profile="seen")[PLUGINS[playbook][1]]["disabled"] is False


def test_power_after_task_is_configured_and_its_settings_are_checked(site):
    assert "only work on Windows" in install(site, "power-after-task", rc=1).stdout
    anywhere = {"dsh_accept": ["plugin-conflict"]}
    assert [
        install(site, "power-after-task", action="sleep", grace_seconds="90", **anywhere).host["changed"]
        for _ in range(2)
    ] == [2, 0]
    row = site.rows()["power-after-task"]
    assert (row["disabled"], row["config"]) == (False, {"defaultAction": "sleep", "graceSeconds": 90})
    for wrong in ({"action": "hibernate"}, {"action": "Sleep"}, {"grace_seconds": 4000}, {"grace_seconds": "soon"}):
        assert "would use its default instead" in install(site, "power-after-task", rc=1, **wrong, **anywhere).stdout


def test_phoenix_gets_its_settings_as_environment(site):
    settings = {"unit": "mine", "defer_policy": "wait", "restart_cmd": 'echo "100%"\n'}
    assert [install(site, "phoenix", settings=settings).host["changed"] for _ in range(2)] == [4, 0]
    assert (site.user / ".config/systemd/user/mine.service.d/dsh-phoenix.conf").read_text().splitlines() == [
        "[Service]",
        'Environment="DSH_PHOENIX_UNIT=mine"',
        r'Environment="DSH_PHOENIX_RESTART_CMD=echo \"100%%\"\n"',
        'Environment="DSH_PHOENIX_DEFER_POLICY=wait"',
        f'Environment="DSH_PHOENIX_STATE_FILE={site.home}/phoenix-state.json"',
    ]
    assert (site.user / "systemctl").read_text() == "--user daemon-reload\n"
    assert "defer_policy" in install(site, "phoenix", settings={"defer_polcy": "wait"}, rc=2).stderr
    assert "errors=0 warnings=0" in site.run("validate", site.home, "--dsh-bin", site.dsh_bin).stdout


@pytest.mark.slow
def test_one_playbook_replaces_all_five_while_a_goal_runs(live):
    site = live.site
    site.apply(live.runtime())
    for playbook in PLUGINS:
        install(site, playbook, dsh_profile="web", dsh_accept=["plugin-conflict"])
    site.apply("- dsh_row: {id: dsh-phoenix-tools, preset: standard, plugin: dsh-phoenix}")
    live.start_by_hand()
    live.goal("goal")
    service = {"manager": "process", "port": live.port}
    assert apply(site, "replace-all", service=service).host["changed"] == 6
    assert apply(site, "replace-all", service=service).host["changed"] == 0
    assert site.bundles() == [] and "phoenix" not in site.patch.read_text()
    assert "errors=0 warnings=0" in site.run("validate", site.home).stdout
    live.goes_on("goal")
    assert {"power_after_task", "dsh_restart_session"} <= {*live.model.of("goal")[-1].tools}


def test_the_replacement_suits_a_host_without_any_of_them(site):
    assert apply(site, "replace-all", service={"port": free_port(), "state": "stopped"}).host["changed"] == 3
