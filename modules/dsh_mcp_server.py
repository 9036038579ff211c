import re
from typing import Any, Literal

from dshplay.api import BadArgument, Claim, Host, Js, Module, arg, overlay, packages, team_rows

_OF_A_COMMAND, _OF_A_URL = ("command", "args", "env", "cwd"), ("url", "headers")


class DshMcpServer(Module):
    """Give agents the tools of an MCP server: a command that the harness starts, or an address.

    A secret in `env`, `headers` or `url` goes to a private file, which the row reads.

    ```yaml
    - dsh_mcp_server: {name: tickets, command: /usr/bin/tickets-mcp, env: {TICKETS_URL: "https://tickets.example"}}
    - dsh_mcp_server: {name: wiki, url: "https://wiki.example/mcp", preset: standard}
    ```
    """

    identity = ("name", "state", "preset")

    name: str = arg("Its tools are called `mcp__NAME__TOOL`.")
    state: Literal["present", "absent"] = arg("`absent` removes it and its secrets.", default="present")
    command: str | Js | None = arg("The program, for a server on standard input and output.", default=None)
    args: list[str | Js] = arg("The program's arguments. A secret among them is refused.", default=[])
    env: dict[str, str | Js] = arg("Variables for the program.", default={})
    cwd: str | Js | None = arg("Where the program starts.", default=None)
    url: str | Js | None = arg("The address, for a server on streamable HTTP.", default=None)
    headers: dict[str, str | Js] = arg("Headers for each request to `url`.", default={})
    preset: str | None = arg("Only agents of this preset get it. By default all do.", default=None)
    config: dict[str, Any] = arg("Other keys of the row, such as `toolCallTimeoutMs`.", default={})

    @classmethod
    def claims(cls, task: dict[str, Any]) -> list[Claim]:
        return [] if task.get("state") == "absent" else [Claim("MCP server", task.get("name"), task)]

    def check(self) -> None:
        if not re.fullmatch(team_rows.SERVER_NAME, self.name):
            fix = "use at most 32 letters, digits, hyphens and underscores"
            raise BadArgument("name", f"'{self.name}' cannot be an MCP server's name", fix)
        if self.state == "absent":
            return
        if bool(self.command) == bool(self.url):
            raise BadArgument("name", "an MCP server needs one of `command` and `url`", "give exactly one")
        for name in _OF_A_COMMAND if self.url else _OF_A_URL:
            if getattr(self, name):
                message = f"`{name}` does not apply to a server with `{'url' if self.url else 'command'}`"
                raise BadArgument(name, message, "remove it")
        if isinstance(self.url, str) and not re.fullmatch(r"(?i)https?://\S+", self.url):
            raise BadArgument("url", "`url` is no http(s) address", "write https://HOST/mcp")
        if taken := self.config.keys() & {*_OF_A_COMMAND, *_OF_A_URL, "serverName", "transport"}:
            raise BadArgument("config", f"`config` cannot set {', '.join(sorted(taken))}", "use the argument for it")

    def run(self, host: Host) -> None:
        if self.state == "absent" and not host.profile.exists():
            return
        host.ensure_profile()
        if self.state == "present" and self.preset and host.presets.is_coming(self.preset):
            host.presets.ensure(self.preset)
        tree = host.profile.tree()
        same = (each for each in team_rows.servers(tree) if (each.name, each.preset) == (self.name, self.preset))
        found = next(same, None)
        task = {
            "id": found.entry["id"] if found else f"mcp-{self.name}",
            "preset": self.preset,
            "layer": team_rows.layer_of(found.holder if found else host.presets.rows().get(self.preset or "")),
        }
        if self.state == "present":
            config = self._config(host, packages.section(found.entry, "config") if found else {})
            host.use("dsh_row", **task, plugin=None if found else team_rows.MCP_PLUGIN, config=config, merge=False)
        elif found and not self.preset and found.holder.layer.kind == "bundle":
            host.use("dsh_row", **task, disabled=True)
        elif found:
            host.use("dsh_row", **task, state="absent")
        host.private_values.prune(self._owner)

    @property
    def _owner(self) -> str:
        return ".".join(filter(None, ("mcp", self.preset, self.name)))

    def _config(self, host: Host, current: dict[str, Any]) -> Any:
        """The task says all of how the server is reached. Its other keys stay."""
        host.refuse_secrets([each for each in (self.command, *self.args) if isinstance(each, str)], "`env`")
        reached = {name: getattr(self, name) for name in (*_OF_A_COMMAND, *_OF_A_URL) if getattr(self, name)}
        wanted = {"serverName": self.name, "transport": "streamable-http" if self.url else "stdio"}
        wanted |= host.private_values.hide(self._owner, reached | self.config, current)
        kept = {key: value for key, value in current.items() if key not in (*_OF_A_COMMAND, *_OF_A_URL)}
        return overlay(kept, wanted)
