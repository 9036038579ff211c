from dshplay.api import Host, Module, Placing, Result, arg


class Template(Placing, Module):
    """Render a Jinja2 template with the play's variables, and put it on the host.

    A file that holds a known secret is private unless `mode` says otherwise.

    ```yaml
    - template: {src: AGENTS.md.j2, dest: "{{ dsh_home }}/AGENTS.md"}
    ```
    """

    # By the time that the module runs, this is the rendered text.
    src: str = arg(
        "A path beside the playbook, or in `templates/`.", fetch=lambda src, controller: controller.template(src)
    )

    def run(self, host: Host) -> Result:
        path = self.destination(host, None)
        self.place(host, path, self.src.encode())
        return {"dest": str(path)}
