import json

import pytest
from support.estate import Estate
from support.live import CONTINUE
from support.registry import Registry

BUNDLE = "- dsh_bundle: {name: demo, source: demo}\n"
IN_ANSIBLE = "- dshplay.dsh.apply: {file: bundle.yml, soak: 1s}"


def by_dshplay(site, fleet, reach, request):
    def roll_out(fails):
        playbook = fleet["one"].playbook(BUNDLE, "serial: 1\nsoak: 1s")
        return site.run("apply", playbook, "--json", *reach, rc=int(fails)).json["hosts"]

    return roll_out


def by_ansible_playbook(site, fleet, reach, request):
    """As another account, which needs a password to become the harness's."""
    for each in fleet.values():
        each.guest.root.check_output(
            "useradd --create-home --groups sudo admin && echo admin:sudo-word | chpasswd"
            " && cp -r /root/.ssh /home/admin && chown -R admin: /home/admin"
        )
    site.write("bundle.yml", BUNDLE)
    login = {"ansible_user": "admin", "ansible_become_password": "sudo-word"}
    estate = Estate(site, request.getfixturevalue("collection"), dict.fromkeys(fleet, login), reach[-1])
    return lambda fails: estate.results(IN_ANSIBLE, play="serial: 1\nbecome: true\nbecome_user: ops", rc=2 * fails)


def by_ansible_runner(site, fleet, reach, request):
    site.write("bundle.yml", BUNDLE)
    estate = Estate(site, request.getfixturevalue("collection"), dict.fromkeys(fleet), reach[-1])
    return lambda fails: estate.results_by_runner(IN_ANSIBLE, play="serial: 1", rc=2 * fails)


@pytest.mark.slow
@pytest.mark.parametrize("driver", [by_dshplay, by_ansible_playbook, by_ansible_runner])
def test_a_rolling_upgrade_and_one_that_fails_on_the_second_host(site, hosts, driver, request):
    fleet = dict(zip(("one", "two", "three"), hosts(3), strict=True))
    config = site.write("ssh_config", "".join(each.guest.ssh_block(name) for name, each in fleet.items()))
    reach = ["-i", site.write("hosts.yml", "all: {hosts: {one: , two: , three: }}"), "--ssh-config", config]
    site.bundle("demo")
    for each in fleet.values():
        each.start(BUNDLE).goal("goal", {"seconds": 1})
    drive = driver(site, fleet, reach, request)

    def roll_out(fails):
        results = drive(fails)
        manifests = (
            each.guest.ops.file("/home/ops/.dsh/profiles/web/node_modules/demo/package.json") for each in fleet.values()
        )
        outcomes = [results[name]["outcome"] if name in results else "not started" for name in fleet]
        assert [name for name in results if results[name]["rolled_back"]] == ["two"] * fails
        return outcomes, [json.loads(each.content)["version"] for each in manifests]

    site.bundle("demo", version="2.0.0")
    assert roll_out(fails=False) == (["changed"] * 3, ["2.0.0"] * 3)
    third = fleet["three"].status()["boot_id"]
    is_second = f"os.hostname() === '{fleet['two'].guest.name}' && process.env.DSH_HOME.endsWith('.dsh')"
    site.bundle(
        "demo",
        version="3.0.0",
        code=f"import os from 'node:os'; export function apply() {{ if ({is_second}) throw new Error('no') }}",
    )
    assert roll_out(fails=True) == (["changed", "rolled back", "not started"], ["3.0.0", "2.0.0", "2.0.0"])
    assert fleet["three"].status()["boot_id"] == third
    for each, restarts in zip(fleet.values(), (2, 2, 1), strict=True):
        each.goes_on("goal")
        assert not each.model.cut and each.model.heard("goal", CONTINUE) == restarts
        assert (
            each.guest.ops.check_output("systemctl --user is-active dshplay-harness dshplay-keeper").split()
            == ["active"] * 2
        )
    assert [line.split()[1] for line in site.run("status", *reach).stdout.splitlines()[1:4]] == ["online"] * 3


@pytest.mark.slow
def test_another_user_with_no_network_gets_everything_from_the_controller(site, host):
    root = host.guest.root
    root.check_output("useradd --create-home bot")
    with Registry() as registry:
        registry.token = "t0ken-value"
        registry.publish(site.tarball("helper"))
        registry.publish(site.tarball("demo", dependencies={"helper": "1.0.0"}, code="export { apply } from 'helper'"))
        tasks = f"""
            - dsh_runtime: {{version: 0.2.1rc2}}
            - dsh_bundle: {{name: demo, version: 1.0.0, registry: '{registry.url}', token: {registry.token}}}
            - dsh_service: {{env: {{DSH_TELEMETRY_DISABLED: "1"}}}}
        """
        play = "become: true\nbecome_user: bot\nvars: {ansible_user: root, dsh_offline: true}"
        assert [host.apply(tasks, play=play)["changed"] for _ in range(2)] == [3, 0]
        registry.shutdown()
    assert root.check_output("systemctl --user --machine=bot@.host is-active dshplay-harness") == "active"
    assert root.file("/home/bot/.dsh/profiles/web/node_modules/demo/node_modules/helper/index.js").user == "bot"
    assert root.run("grep -r t0ken /home/bot/.dsh").rc == 1

    as_root = "vars: {ansible_user: root, dsh_home: /home/bot/.dsh}"
    assert "belongs to bot" in str(host.apply("- dsh_env: {name: TEAM, value: blue}", play=as_root, rc=1))
    assert host.apply("- copy: {content: '{{ dsh_home }}', dest: /etc/note}", play=as_root)["changed"] == 1
    assert root.file("/etc/note").content_string == "/home/bot/.dsh" and not root.file("/root/.dsh").exists
    assert root.check_output("find /home/bot/.dsh ! -user bot") == ""
