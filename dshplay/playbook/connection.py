"""Reads from a host's variables how ssh reaches it."""

import re
import shlex

from dshplay.errors import Problem
from dshplay.language.expressions import Scope
from dshplay.playbook.inventory import SSH_ARGUMENTS, Connection
from dshplay.playbook.sources import Setting
from dshplay.playbook.variables import Variables, setting

# ssh's options for a connection, by whether they take a value.
_SWITCHES, _TAKES_VALUE = "[46AaCgKkMqTtvXxYy]*", "[BbcDEeFIiJLlmoPpRSw]"


def connection_to(variables: Variables) -> Connection:
    scope = variables.scope()
    host = variables.variable(scope, "ansible_host", str | None) or variables.host.name
    user = variables.variable(scope, "ansible_user", str | None)
    # ssh puts both into a ProxyCommand, which a shell runs.
    for name, text, unfit in (("address", host, r"[\s\\]"), ("user", user or "", r"\\$")):
        if re.search(rf"""^-|[\0-\x1f'"`;&<>|(){{}}]|\$.|{unfit}""", text):
            message = f"{variables.host.name}: its {name} has a character that ssh would read as an option or a command"
            raise Problem(message, "check ansible_host and ansible_user", variables.play.position, "bad-inventory")
    return Connection(
        host,
        user,
        variables.variable(scope, "ansible_port", int | None),
        variables.variable(scope, "ansible_ssh_private_key_file", str | None),
        tuple(word for name in SSH_ARGUMENTS if name in scope.variables for word in _ssh_words(variables, scope, name)),
        variables.variable(scope, "ansible_ssh_executable", str, "ssh"),
    )


def _ssh_words(variables: Variables, scope: Scope, name: str) -> list[str]:
    place = variables.host.inventory.place_of(name) or variables.play.position
    text = setting(scope, {name: Setting(scope.variables[name], place)}, name, str | None) or ""
    if variables.secrets_given(text).certain:
        message = f"{name} holds a secret, which others could read on ssh's command line"
        raise Problem(message, "put that option in your ssh config", variables.play.position, "bad-inventory")
    try:
        words = shlex.split(text)
    except ValueError:
        raise Problem(f"{name} has a quote that is not closed", "close it", place, "bad-inventory") from None
    rest = iter(words)
    for word in rest:
        # ssh would take a stray word for the host, and so go to another machine.
        is_option = re.fullmatch(rf"-{_SWITCHES}(?:{_TAKES_VALUE}.*)?", word, re.DOTALL) and word != "-"
        lacks_value = re.fullmatch(rf"-{_SWITCHES}{_TAKES_VALUE}", word) and next(rest, None) is None
        if not is_option or lacks_value:
            message = f"{name}: '{variables.secrets.redact(word)}' is not a whole option for a connection"
            raise Problem(message, "write options as ssh takes them: -o 'Name=a value'", place, "bad-inventory")
    # A failure is explained by what ssh says, so it is neither silenced nor drowned.
    return [word for word in words if not re.fullmatch("-[qv]+", word)]
