from dshplay.api import Condition, Host, Module, Result, arg


class Assert(Module):
    """Fail, and so roll the play back, unless every condition holds.

    ```yaml
    - assert: {that: [ansible_system == 'Linux'], fail_msg: This playbook is for Linux}
    ```
    """

    that: list[Condition] = arg("Conditions, as for `when`.")
    fail_msg: str | None = arg("What to say if one does not hold.", default=None, aliases=("msg",))
    success_msg: str | None = arg("What to say if they all do.", default=None)
    quiet: bool = arg("Say nothing if they all do.", default=False)

    def run(self, host: Host) -> Result:
        for condition in self.that:
            if not condition.value:
                message = self.fail_msg or f"this does not hold: {condition.source}"
                return {"failed": True, "msg": message, "assertion": condition.source, "evaluated_to": False}
        return {} if self.quiet else {"msg": self.success_msg or "All assertions passed"}
