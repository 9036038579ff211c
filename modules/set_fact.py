from dshplay.api import BadArgument, Host, Module, Result, arg, as_tested


class SetFact(Module):
    """Set variables of this host, for the rest of the run.

    ```yaml
    - set_fact: {work: "{{ ansible_user_dir }}/work"}
    ```
    """

    facts: dict[str, object] = arg("The variables, written directly under `set_fact`.", default={})

    def check(self) -> None:
        for name in (name for name in self.facts if not name.isidentifier()):
            raise BadArgument("facts", f"'{name}' cannot be the name of a variable", "use letters, digits and _")

    def run(self, host: Host) -> Result:
        host.secrets.add_named(self.facts)
        return {"ansible_facts": as_tested(self.facts)}
