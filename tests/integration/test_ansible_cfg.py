"""Which commands take the inventory that ansible.cfg names."""

import pytest


@pytest.fixture
def fleet(site):
    site.write("ansible.cfg", "[defaults]\ninventory = inventory\n")
    site.write("inventory/hosts.yml", "agents: {hosts: {one: , two: }, vars: {ansible_connection: local}}")
    site.write(
        "inventory/group_vars/agents.yml", "dsh_home: '{{ ansible_env.HOME }}/{{ inventory_hostname }}'\nname: A"
    )
    site.write("inventory/later.yml", "# no hosts yet")
    site.write("site.yml", "- {hosts: agents, tasks: [{dsh_env: {name: '{{ name }}', value: b}}]}")
    return site


def test_rollback_is_for_this_machine_and_says_so_until_hosts_are_named(fleet):
    fleet.run("apply", "site.yml")
    here = fleet.run("rollback", "--json", rc=None)
    assert [*here.json["hosts"]] == ["localhost"] and "`-l all`" in here.stderr
    assert [*fleet.run("history", "--json", "-l", "all").json["hosts"]] == ["one", "two"]
    assert not fleet.run("rollback", "-l", "two").stderr
    assert [(fleet.user / name / ".env").exists() for name in ("one", "two")] == [True, False]


def test_a_broken_file_stops_only_a_command_that_needs_it(site):
    site.write("ansible.cfg", "inventory = hosts.yml")
    site.run("history")
    assert "ansible.cfg:1" in site.run("history", "-l", "all", rc=2).stderr


@pytest.mark.parametrize(
    ("value", "fix"), [('"inventory"', "leave out quotes"), ("inventory # ours", "with `;`"), ("gone", "pass -i")]
)
def test_an_inventory_that_is_not_there_is_shown_at_its_line(fleet, value, fix):
    fleet.write("ansible.cfg", f"[defaults]\nforks = 5\ninventory = {value}\n")
    said = fleet.run("apply", "site.yml", rc=2).stderr
    assert "ansible.cfg:3" in said and fix in said
    assert "write 'other,'" in fleet.run("apply", "site.yml", "-i", "other", rc=2).stderr


def test_a_home_that_needs_another_fact_is_not_guessed(fleet):
    fleet.write("inventory/host_vars/one.yml", "dsh_home: '/srv/{{ ansible_hostname }}'")
    assert "pass --home" in fleet.run("history", "-l", "one", rc=2).stderr
    fleet.run("history", "-l", "one", "--home", fleet.home)


def test_validate_takes_the_inventory_unless_it_is_a_program(fleet):
    assert "errors=0 warnings=0" in fleet.run("validate", "site.yml").stdout
    fleet.write("inventory/more", "#!/bin/sh\ntouch ran").chmod(0o755)
    assert "unless an inventory" in fleet.run("validate", "site.yml").stdout
    assert not (fleet.project / "ran").exists()
