import os
from typing import Any, ClassVar

from dshplay.api import Controller, Host, Module, Placing, Result, arg, as_written


class Template(Placing, Module):
    """Render a Jinja2 template with the play's variables, and put it on the host.

    A file that holds a known secret is private unless `mode` says otherwise. The result is that of `copy`.

    ```yaml
    - template: {src: AGENTS.md.j2, dest: "{{ dsh_home }}/AGENTS.md"}
    ```
    """

    # By the time that the module runs, this is the rendered text.
    src: str = arg(
        "A path beside the playbook, or in `templates/`.", fetch=lambda src, controller: controller.template(src)
    )
    trim_blocks: bool = arg("Drop the newline after a `{% %}`.", default=True)
    lstrip_blocks: bool = arg("Drop the spaces before a `{% %}`.", default=False)
    source_file: dict[str, Any] = arg("The template's `name` and `mode`, which dshplay fills in.", default={})

    source_options: ClassVar[tuple[str, ...]] = ("trim_blocks", "lstrip_blocks")

    @classmethod
    def with_source(
        cls, template: Any, src: str, options: dict[str, Any], controller: Controller
    ) -> tuple[Any, Result]:
        """Runs on the controller. Returns the template to render, and more arguments."""
        if options and not template.source.startswith("#jinja2:"):
            settings = (f"{name}: {str(value).lower() in ('true', 'yes', 'on')}" for name, value in options.items())
            template = template._replace(source=f"#jinja2: {', '.join(settings)}\n{template.source}")
        return template, {"source_file": {"name": os.path.basename(src), "mode": controller.mode(src, "templates")}}

    def run(self, host: Host) -> Result:
        dest = self.destination(host, self.source_file.get("name"))
        result = self.place(host, host.path(dest), self.src.encode(), self.source_file.get("mode"))
        return {"dest": as_written(host, dest), **result}
