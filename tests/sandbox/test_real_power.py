"""Real power actions. Each guest is checked to be one before it is given permission."""

import time

import pytest
from support import ROOT, eventually
from support.live import CONTINUE
from support.model import say


def permit(host):
    host.guest.verify()
    host.run("apply", ROOT / "playbooks/power-permission.yml", "-e", "power_user=ops ansible_user=root")


def test_permission_inhibitors_keep_awake_and_a_real_shutdown(host):
    guest, finish = host.guest, []
    guest.verify()
    host.start("- dsh_power_policy: {grace: 1s, keep_awake: true}")
    assert "playbooks/power-permission.yml" in host.run("power", "arm", rc=1).stderr
    assert "does not support sleep" in host.run("power", "arm", "--action", "sleep", rc=1).stderr
    permit(host)

    def is_kept_awake():
        return "Agents are at work" in guest.root.check_output("systemd-inhibit --list --no-pager")

    assert not is_kept_awake()
    host.session("first", say(until=lambda: finish))
    host.until(is_kept_awake)
    host.run("power", "arm")
    guest.root.check_output(
        "systemd-run --unit=backup systemd-inhibit --what=shutdown --who=Backup --why=Copying sleep 600"
    )
    host.until(lambda: "Backup" in guest.root.check_output("systemd-inhibit --list --no-pager"))
    finish.append(1)
    host.until(lambda: "Backup blocks shutdown: Copying" in host.status()["power"]["detail"])
    host.until(lambda: not is_kept_awake())

    guest.root.check_output("systemctl stop backup")
    host.session("second", say(until=lambda: len(finish) == 2))
    host.run("power", "arm")
    time.sleep(2)
    assert guest.process.poll() is None
    finish.append(2)
    assert guest.process.wait(60) == 0 and host.model.finished("second")


@pytest.mark.slow
def test_a_real_reboot_after_the_work_and_a_scheduled_one_in_the_middle_of_it(host):
    guest = host.guest
    permit(host)
    host.start("- dsh_power_policy: {grace: 1s}")

    def rebooted(before):
        eventually(lambda: guest.boot_id() not in ("", before), 120, host.log)
        host.until(lambda: host.status()["state"] == "online")

    before = guest.boot_id()
    host.run("power", "arm", "--action", "reboot")
    host.session("first", say(1))
    rebooted(before)
    assert host.model.finished("first") and host.status()["power"]["state"] == "off"

    host.run("power", "arm", "--grace", "1h")
    guest.reboot()
    host.until(lambda: host.status().get("power", {}).get("detail") == "the machine has rebooted or slept")

    host.until(lambda: host.status()["state"] == "online")
    host.goal("goal")
    before, minute = guest.boot_id(), time.gmtime(time.time() + 65).tm_min
    host.apply(
        f"- dsh_power_policy: {{schedules: [{{action: reboot, cron: '{minute} * * * *', timezone: UTC, wait_up_to: 1s, when_busy: drain}}]}}"
    )
    rebooted(before)
    host.goes_on("goal")
    assert host.model.heard("goal", CONTINUE) == 1 and not host.model.cut
