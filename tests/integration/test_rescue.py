"""`dshplay rescue` finds what stops a harness working, and switches off just that."""

import json

import pytest
from support import CURRENT, snapshot
from support.sick import VETO, list_by_hand, stray_log

SOUND = "export function apply() {}"
CRASH = "export function apply() { setTimeout(() => process.exit(3)) }"
# Each is sound alone.
RIVAL = "export function apply() { if (globalThis.taken) process.exit(3); globalThis.taken = true }"


def home_with(site, count, **faulty):
    site.apply(f"- dsh_runtime: {{version: {site.version}}}\n- dsh_credential: {{name: A_KEY, value: kept-key}}")
    names = [f"b{n}" for n in range(count)]
    list_by_hand(site, {name: faulty.get(name, SOUND) for name in names})
    return names


def culprits(result):
    return [[each["name"] for each in fault["culprits"]] for fault in result["faults"]]


def test_one_bad_bundle_among_16_is_found_in_7_boots_and_comes_back_with_undo(site):
    names = home_with(site, 16, b10=CRASH)
    before, entries = snapshot(site.home / "profiles"), len(site.run("history", "--json").host["history"])
    run = site.run("rescue", "--json", stdin="y\n")
    assert culprits(run.host) == [["b10"]] and run.stderr.count("trial boot ") == run.host["boots"] <= 7
    assert "booting" not in run.stderr and "unlist the bundle b10" in run.stderr
    assert site.bundles() == [name for name in names if name != "b10"]
    assert "kept-key" in (site.home / ".credentials.yaml").read_text()
    assert [each["play"] for each in site.run("history", "--json").host["history"][entries:]] == ["rescue"]

    site.run("rescue", "--undo")
    assert snapshot(site.home / "profiles") == before
    assert "no rescue to undo" in site.run("rescue", "--undo", rc=1).stderr


@pytest.mark.slow
def test_a_pair_that_fails_only_together_is_named_and_one_of_it_switched_off(site):
    home_with(site, 6, b1=RIVAL, b4=RIVAL)
    assert "the bundle b1 together with the bundle b4" in site.run("rescue", "--yes").stdout
    assert site.bundles() == ["b0", "b1", "b2", "b3", "b5"]
    assert "nothing to rescue" in site.run("rescue").stdout


@pytest.mark.slow
def test_nothing_changes_without_consent(site):
    home_with(site, 2, b1=VETO)
    before = snapshot(site.home)
    assert "vetoed" in site.run("rescue", "--check", rc=1).stdout
    assert "caused by the bundle b1" in site.run("rescue", stdin="n\n", rc=1).stdout
    assert snapshot(site.home) == before


@pytest.mark.slow
def test_rows_of_a_home_that_dshplay_has_never_seen_are_switched_off(site):
    site.write(site.home / "plugins/crash.mjs", CRASH)
    site.with_patch(
        """
        # mine
        - {id: session-log-deepseek, config: {enabled: false}}
        - {id: agent-preset-registry, config: {default: code}}
        - insert:
            - id: crash
              name: ../../plugins/crash.mjs
        """
    )
    assert "--dsh-bin" in site.run("rescue", rc=1).stderr
    result = site.run("rescue", "--json", "--yes", "--dsh-bin", site.dsh_bin).host
    assert culprits(result) == [["crash"], ["agent-preset-registry"]]
    rows = site.rows()
    assert rows["crash"]["disabled"] and rows["agent-preset-registry"]["config"]["default"] == "standard"
    assert rows["session-log-deepseek"]["config"] == {"enabled": False} and "# mine" in site.patch.read_text()


@pytest.mark.slow
def test_a_stray_log_is_set_aside_and_the_service_comes_back_with_its_sessions(live):
    live.start().session("stored")
    live.settled()
    log = stray_log(live.site)
    live.kill()
    result = live.run("rescue", "--json", "--yes").host
    assert culprits(result) == [[str(log)]] and not log.exists()
    assert (live.site.home / result["set_aside"] / log.relative_to(live.site.home)).exists()
    assert live.run("status", "--json").host["state"] == "online" and list(live.log_in().api.sessions()) == ["stored"]


@pytest.mark.slow
def test_a_package_that_displaces_the_harnesss_own_is_taken_out(site):
    home_with(site, 1)
    own = site.profile / "node_modules/@deepseek-ai/dsh-tools"
    site.write(
        own / "package.json", json.dumps({"name": "@deepseek-ai/dsh-tools", "version": CURRENT, "type": "module"})
    )
    site.write(own / "index.js", SOUND)
    assert culprits(site.run("rescue", "--json", "--yes").host) == [["@deepseek-ai/dsh-tools"]] and not own.exists()


@pytest.mark.slow
def test_a_late_crash_is_found_by_watching(site):
    home_with(site, 1, b0=CRASH.replace("exit(3))", "exit(3), 9000)"))
    assert culprits(site.run("rescue", "--json", "--check", "--watch", 10, rc=1).host) == [["b0"]]


@pytest.mark.slow
def test_a_fault_that_nothing_can_be_blamed_for_changes_nothing(site):
    home_with(site, 2)
    (site.home / ".credentials.yaml").chmod(0o644)
    before = snapshot(site.home)
    output = site.run("rescue", "--yes", rc=1).stdout
    assert "readable beyond its owner" in output and "no bundle, row or stored file causes this" in output
    assert snapshot(site.home) == before
