import re
from typing import Literal

from dshplay.api import BadArgument, Host, Module, Secret, arg, dotenv


class DshEnv(Module):
    """Set or remove one entry of the home's `.env`, which `!!js process.env.NAME` can read.

    The file is made private, and its values are never shown.

    ```yaml
    - dsh_env: {name: SEARCH_URL, value: "https://search.example"}
    ```
    """

    name: str = arg("The variable's name.")
    value: Secret | None = arg("Its value.", default=None)
    state: Literal["present", "absent"] = arg("`absent` removes it.", default="present")

    def check(self) -> None:
        dotenv.check_name(self.name)
        if self.state == "present":
            if self.value is None:
                raise BadArgument("name", "the argument 'value' is required", "add it, or `state: absent`")
            if dotenv.stops_boot(self.name) and self.name not in dotenv.ALLOWED_BY_SOME:
                raise self._stops_boot()
            dotenv.quote(self.value)

    def _stops_boot(self) -> BadArgument:
        return BadArgument("name", f"{self.name} in .env stops the boot", "set it in `env` of dsh_service")

    def run(self, host: Host) -> None:
        path, value = host.layout.env, self.value if self.state == "present" else None
        if value is not None and self.name in dotenv.ALLOWED_BY_SOME:
            release = host.harness.find()
            if not release or self.name not in release.allowed_in_env:
                raise self._stops_boot()
        source = host.source(path, private=True)
        if source is None and value is None:
            return
        text = re.sub(r"\r(?!\n)", "\n", source.text) if source else ""  # Node does not end a line at a bare CR
        text = dotenv.with_value(text, self.name, value, "\r\n" if "\r\n" in text else "\n")
        host.mkdir(path.parent, 0o700, shown=False)
        # Without a byte-order mark, which Node would take for part of the first name.
        if host.write(path, text.encode(errors="surrogateescape"), host.stat(path).mode & 0o700 or 0o600):
            host.note(f"{'remove' if value is None else 'set'} {self.name}")
