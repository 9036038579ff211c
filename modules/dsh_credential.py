from typing import Literal

from dshplay.api import BadArgument, Host, Module, Problem, Secret, arg, dotenv, packages


class DshCredential(Module):
    """Set or remove one entry of the home's `.credentials.yaml`. A running harness reads it at once.

    ```yaml
    - dsh_credential: {name: DEEPSEEK_API_KEY, value: "{{ lookup('env', 'DEEPSEEK_API_KEY') }}"}
    ```
    """

    name: str = arg("The credential's name, such as `DEEPSEEK_API_KEY`.")
    value: Secret | None = arg("Its value.", default=None)
    state: Literal["present", "absent"] = arg("`absent` removes it.", default="present")

    def check(self) -> None:
        dotenv.check_name(self.name)
        if self.state == "present" and not (self.value or "").strip():
            raise BadArgument(
                "value", "an empty credential stops the boot", "check where it comes from, or use `state: absent`"
            )

    def run(self, host: Host) -> None:
        path = host.layout.credentials
        stored = host.load(path, private=True) or {"version": 1}
        if packages.field(stored, "version") != 1 or not isinstance(stored.get("refs"), dict | None):
            raise Problem(
                f"{path} does not have the layout of version 1", "write `version: 1`, with the keys under `refs:`"
            )
        refs = packages.section(stored, "refs")
        wanted = {name: value for name, value in refs.items() if name != self.name}
        if self.state == "present":
            wanted = refs | {self.name: self.value}
        if wanted != refs:
            host.mkdir(path.parent, 0o700, shown=False)
            host.save(path, stored | {"refs": wanted}, private=True)
            host.note(f"{'set' if self.state == 'present' else 'remove'} {self.name}")
        if host.exists(path):
            host.set_attributes(path, host.stat(path).mode & 0o700)
