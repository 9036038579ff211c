from dshplay.api import Host, Module, Result, arg


class Fail(Module):
    """Fail, and so roll the play back unless a block rescues it.

    ```yaml
    - fail: {msg: This playbook is for Linux}
      when: ansible_system == 'Plan9'
    ```
    """

    msg: str = arg("What to say.", default="Failed as requested from task")

    def run(self, host: Host) -> Result:
        return {"failed": True, "msg": self.msg}
