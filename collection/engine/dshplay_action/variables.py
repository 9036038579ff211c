"""Ansible's variables as dshplay's. Ansible renders each one, and only when a task uses it."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from dshplay.errors import Position, Problem
from dshplay.language.values import Expr, LazyMapping, Undefined
from dshplay.playbook.inventory import Host, Inventory
from dshplay.secrets import Secrets
from dshplay.secrets.names import Hint
from dshplay_action import ansible

# Ansible has acted on these already, and dshplay would do so again. Each has its own `omit`.
_KEPT_BACK = r"ansible_(?:become.*|connection|python_interpreter|ssh_.*|pass(?:word)?)|omit"
_ALL = "ansible_variables"


def learn_secrets(sources: dict[str, Any], secrets: Secrets) -> None:
    secrets.add_named(sources["variables"])
    secrets.add_named(sources["vaulted"], Hint.CONCEALED)


def _variables_of(host: str | None, secrets: Secrets) -> LazyMapping:
    """Another host's variables, or with None those of the task."""

    @cache
    def value(name: str) -> Any:
        answer = ansible.ask("variable", host=host, name=name)
        if "error" in answer:
            kind, rule = (Undefined, "undefined-variable") if answer["is_undefined"] else (Problem, "bad-template")
            raise kind(f"Ansible cannot render '{name}': {answer['error']}", "check its definition", rule=rule)
        learn_secrets(answer["sources"], secrets)
        secrets.add_variable(name, answer["value"])
        return answer["value"]

    return LazyMapping(ansible.ask("names", host=host), value)


class AnsibleHost(Host):
    def __init__(self, name: str, inventory: Inventory) -> None:
        super().__init__(name, inventory)
        secrets = inventory.reader.secrets
        own = _variables_of(None, secrets)
        names = [each for each in own if each.isidentifier() and not re.fullmatch(_KEPT_BACK, each)]
        if "ansible_facts" in names and "user_id" not in own["ansible_facts"]:
            names.remove("ansible_facts")  # none were gathered, so dshplay finds its own
        self._variables: dict[str, Any] = {
            each: Expr(f"{{{{ {_ALL}[{each!r}] }}}}", Position(f"Ansible's variable {each}")) for each in names
        }
        self._variables[_ALL] = own
        self.hostvars = LazyMapping(own["groups"]["all"], cache(lambda host: _variables_of(host, secrets)))

    def variables(self, playbook_directory: Path | None = None) -> dict[str, Any]:
        return self._variables

    @property
    def is_this_machine(self) -> bool:
        return False  # even localhost is reached through Ansible, for the sake of `become`
