from typing import Literal

from dshplay.api import Action, Duration, Host, PowerAction, Result, arg, check_grace


class DshPower(Action):
    """Arm or cancel a power action, as `dshplay power` does. An identical arm is no change.

    It arms, or acts `now`, only once the whole play has succeeded. Of several such tasks, the last one counts.

    ```yaml
    - dsh_power: {action: sleep, grace: 2m}
    ```
    """

    state: Literal["armed", "cancelled", "now"] = arg("`now` drains and acts at once.", default="armed")
    action: PowerAction | None = arg("The policy's by default.", default=None)
    grace: Duration | None = arg("The countdown; the policy's by default.", default=None)
    session: str | None = arg("Wait for this session's task, and then for everything else.", default=None)
    even_if_idle: bool = arg("Count down without first having seen work.", default=False)
    deadline: Duration | None = arg("After this long, drain and act regardless.", default=None)

    def check(self) -> None:
        check_grace(self.grace)

    def _settings(self) -> Result:
        return {name: getattr(self, name) for name in ("action", "grace", "session", "even_if_idle", "deadline")}

    def needed(self, host: Host) -> bool:
        power = host.service.power("status")["power"]
        if self.state == "cancelled":
            return bool(power["state"] != "off")
        return self.state == "now" or power.get("asked") != repr(tuple(self._settings().values()))

    def run(self, host: Host) -> Result:
        if self.state == "cancelled":
            return host.service.power("cancel", **self._settings())
        host.service.power("check", **self._settings())
        return host.service.power("status")

    def after_success(self, host: Host) -> Result | None:
        if self.state == "cancelled":
            return None
        return host.service.power("now" if self.state == "now" else "arm", **self._settings())
