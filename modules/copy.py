import json
from typing import Any

from dshplay.api import BadArgument, Controller, Host, Module, Placing, Result, Upload, arg


def _fetch(src: str, controller: Controller) -> Upload:
    upload = controller.upload(src)
    return upload._replace(name="") if src.endswith("/") else upload


class Copy(Placing, Module):
    """Put a file or directory from the controller, or given text, on the host.

    A file that holds a known secret is private unless `mode` says otherwise.

    ```yaml
    - copy: {src: AGENTS.md, dest: "{{ dsh_home }}/AGENTS.md"}
    ```
    """

    src: Upload | None = arg(
        "A path beside the playbook, or in `files/`. A directory with a closing `/` stands for what it holds.",
        default=None,
        fetch=_fetch,
    )
    content: str | bool | dict[str, Any] | list[Any] | None = arg(
        "The text itself. Other data is written as JSON.", default=None
    )

    def check(self) -> None:
        if (self.src is None) == (self.content is None):
            raise BadArgument("dest", "`copy` needs one of `src` and `content`", "give exactly one")

    def run(self, host: Host) -> Result:
        if self.src is None:
            path = self.destination(host, None)
            text = (
                str(self.content)
                if isinstance(self.content, str | bool)
                else json.dumps(self.content, ensure_ascii=False)
            )
            self.place(host, path, text.encode())
        elif self.src.content is not None:
            path = self.destination(host, self.src.name)
            self.place(host, path, self.src.content, self.src.modes.get(""))
        else:
            path = host.path(self.dest) / self.src.name
            for directory in ("", *self.src.directories):
                host.mkdir(path / directory)
                self.set_attributes(host, path / directory, with_mode=False)
            for name, content in self.src.files.items():
                self.place(host, path / name, content, self.src.modes.get(name))
        return {"dest": str(path)}
