import re
from typing import Any, Literal

from dshplay.api import ABSENT, BadArgument, Claim, Controller, Host, Js, Module, RowSpec, Upload, arg


def _fetch(plugin: str, controller: Controller) -> str | Upload:
    is_script = re.search(r"\.[cm]?js$", plugin) and not plugin.startswith("/")
    return controller.upload(plugin) if is_script and controller.has(plugin) else plugin


class DshRow(Module):
    """Change, insert or restore one row, by splicing the patch file's text.

    The harness replaces a row's `config` whole, so the keys that the row inherits are restated beside yours, and
    follow their bundle when it is upgraded. A value that already holds is not written.

    ```yaml
    - dsh_row: {id: session-title, config: {fallbackMaxWords: 8}}
    - dsh_row: {id: tool-web, preset: standard, disabled: true}
    - dsh_row: {id: notes, plugin: files/notes.mjs, config: {root: !!js dshHomePath('notes')}}
    ```
    """

    identity = ("id", "state", "layer", "group", "preset")

    id: str = arg("The row's id.")
    state: Literal["present", "absent"] = arg("`absent` removes what this layer says of the row.", default="present")
    disabled: bool | Js | None = arg("Switch the row off, or on.", default=None)
    config: Any = arg("Mappings are merged at every depth; lists and `!!js` are replaced.", default=ABSENT)
    merge: bool = arg("`false` makes `config` the whole config.", default=True)
    unset: list[str | list[str]] = arg("Keys to take out of the config, each as `a.b` or `[a, b]`.", default=[])
    inject: list[str] | dict[str, Any] | Js | None = arg("The services that the row waits for.", default=None)
    plugin: str | Upload | None = arg(
        "Inserts the row: a package, `cordis:group`, or a script. One script beside the playbook is copied to the "
        "host; any other path is the host's, and starts at the patch file.",
        default=None,
        fetch=_fetch,
    )
    expect_name: str | None = arg(
        "Fail unless the row is this plugin; a new patch carries it as a guard.", default=None
    )
    group: str | None = arg("The group that holds the row, or is to.", default=None)
    preset: str | None = arg("The agent preset that holds the row, such as `standard`.", default=None)
    layer: Literal["profile", "home"] = arg("Which patch file. The home's wins, in every profile.", default="profile")
    keys: dict[str, Any] = arg("Other keys of the row, such as `isolate`, set as they are.", default={})

    def _values(self) -> dict[str, Any]:
        given = {"disabled": self.disabled, "inject": self.inject}
        values = self.keys | {key: value for key, value in given.items() if value is not None}
        return values if self.config is ABSENT else values | {"config": self.config}

    @classmethod
    def claims(cls, task: dict[str, Any]) -> list[Claim]:
        return [] if task.get("state") == "absent" else [Claim("row", task.get("id"), task)]

    def check(self) -> None:
        if not self.id:
            raise BadArgument("id", "`id` is empty", "name the row")
        if self.state == "absent" and (self._values() or self.unset):
            raise BadArgument("state", "`state: absent` sets nothing", "use `unset` to remove single keys")
        if self.merge and not (self.config is ABSENT or isinstance(self.config, dict | list | Js)):
            raise BadArgument(
                "config",
                "this `config` is no mapping, and would replace every key",
                "indent the keys under it, or add `merge: false`",
            )
        if reserved := self.keys.keys() & {"id", "name", "insert", "config"}:
            raise BadArgument("keys", f"`keys` cannot set {', '.join(sorted(reserved))}", "use the argument for it")

    def run(self, host: Host) -> None:
        if self.state == "absent" and self.layer == "profile" and not host.profile.exists():
            return
        if self.state == "present":
            host.ensure_profile()
        unset = tuple(tuple(path.split(".") if isinstance(path, str) else path) for path in self.unset)
        spec = RowSpec(
            self.id, self._values(), self.merge, unset, self._plugin(host), self.expect_name, self.group, self.preset
        )
        rows = host.rows(self.layer)
        if self.state == "absent":
            rows.absent(spec)
        else:
            rows.follow(only=self.id)
            rows.present(spec)

    def _plugin(self, host: Host) -> str | None:
        """The name for the row. A script is put in place, and goes again with its row."""
        base = host.profile.patch_path(self.layer).parent
        folder = (
            base
            / ".dshplay"
            / "plugins"
            / re.sub(r"[^\w-]", lambda found: f"_{ord(found[0]):x}", f"{self.preset or ''}{self.id}")
        )
        if self.state == "absent":
            host.remove(folder)
        if not isinstance(self.plugin, Upload) or self.state == "absent":
            return self.plugin if isinstance(self.plugin, str) else None
        script = folder / self.plugin.name
        host.mkdir(folder, 0o700, shown=False)
        host.write(script, self.plugin.content or b"")
        # Only an inserted row's relative name starts at its patch file.
        return script.as_uri() if self.preset else f"./{script.relative_to(base).as_posix()}"
