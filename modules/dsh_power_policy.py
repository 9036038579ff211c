from typing import Literal

from dshplay.api import Host, Module, PowerPolicy, arg, given


class DshPowerPolicy(PowerPolicy, Module):
    """Allow power actions on this host, and set their defaults and schedules. It arms nothing by itself.

    ```yaml
    - dsh_power_policy:
        keep_awake: true
        schedules: [{action: reboot, cron: "0 4 * * sun", timezone: Asia/Shanghai, jitter: 30m, wait_up_to: 2h}]
    ```
    """

    state: Literal["present", "absent"] = arg("`absent` also clears any arm.", default="present")

    def run(self, host: Host) -> None:
        host.service.set_policy("power", given(self) if self.state == "present" else None)
