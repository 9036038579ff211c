import os

from dshplay.api import Action, BadArgument, Host, Result, Running, arg


class Shell(Running, Action):
    """Run a script in a shell. All else is as for `command`.

    Others can read its text while it runs, so pass a secret by `environment` or `stdin`.

    ```yaml
    - shell: {cmd: "ls | wc -l > count", creates: count}
    ```
    """

    free_form = "cmd"

    cmd: str = arg("The script.")
    executable: str = arg("The shell.", default="/bin/sh")

    def run(self, host: Host) -> Result:
        if os.name == "nt" and self.executable == "/bin/sh":
            raise BadArgument("executable", "Windows has no /bin/sh", "name a shell that takes -c, such as powershell")
        return self.execute(host, [self.executable, "-c", self.cmd])

    def more_to_register(self, host: Host, result: Result) -> Result:
        return {"cmd": self.cmd}
