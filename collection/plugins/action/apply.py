"""The action `dshplay.dsh.apply`. It lends Ansible's connection and variables to dshplay, which runs beside it."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from ansible._internal._datatag._tags import Origin
from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure, AnsibleError, AnsibleUndefinedVariable
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

# A process of its own, with the libraries that the collection carries and none of Ansible's.
ENGINE = [sys.executable, "-I", "-S", str(Path(__file__).parents[2] / "engine")]
MARK = "dshplay-call:"
ARGUMENTS = {
    "tasks": {"type": "list", "elements": "raw"},
    "file": {"type": "path"},
    "handlers": {"type": "list", "elements": "raw"},
    "soak": {"type": "str"},
}
ALL_VARIABLES = {"vars", "hostvars"}


def plain(value):
    """Turn what JSON has no form for, such as a vault's text or a date, into what it has."""
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, set | tuple) else str(value)


def leaves(value):
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    else:
        yield value


def is_from_vault(text):
    """Whether a text was written as `!vault`, or in an encrypted file."""
    if type(text).__name__ == "EncryptedString":
        return True
    file = getattr(Origin.get_tag(text), "path", None)
    return bool(file) and is_vault_file(file)


@cache
def is_vault_file(file):
    with suppress(OSError), open(file, "rb") as source:
        return source.read(15) == b"$ANSIBLE_VAULT;"
    return False


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        result = super().run(tmp, task_vars)
        _, arguments = self.validate_argument_spec(
            ARGUMENTS, mutually_exclusive=[("tasks", "file")], required_one_of=[("tasks", "file")]
        )
        if getattr(self._connection._shell, "_IS_WINDOWS", False):
            raise AnsibleActionFail("this action does not reach Windows hosts; use `dshplay apply` for those")
        if self._connection.has_option("pipelining"):
            self._connection.set_option("pipelining", True)  # or `become` may put a terminal in place of our input
        self._variables = task_vars
        written = [self._task.get_ds() or {}, self._task.environment]
        environment = {}
        self._compute_environment_string(environment)  # the string itself would put them on a command line
        job = {
            "arguments": arguments,
            "host": task_vars["inventory_hostname"],
            "directory": task_vars["playbook_dir"],
            "search": task_vars.get("ansible_search_path", []),
            "python": self._python(),
            "environment": environment,
            "check": bool(self._task.check_mode),
            "diff": bool(self._task.diff),
            "no_log": bool(self._task.no_log),
            "verbosity": Display().verbosity,
            "sources": self._sources(written),
        }
        return result | self._converse(job)

    def _python(self):
        variables = self._variables.get("ansible_delegated_vars", {}).get(self._task.delegate_to, self._variables)
        chosen = self._templar.template(variables.get("ansible_python_interpreter", "auto"))
        found = variables.get("ansible_facts", {}).get("discovered_interpreter_python", "python3")
        return found if chosen.startswith("auto") else chosen

    def _converse(self, job):
        """Answer the engine's calls, each of which is the method `on_NAME`, until it gives its result."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        engine = subprocess.Popen(ENGINE, encoding="utf-8", errors="replace", **pipes)
        noise = []
        try:
            print(json.dumps(job, default=plain), file=engine.stdin, flush=True)
            for line in engine.stdout:
                if not line.startswith(MARK):
                    noise.append(line)
                    continue
                call, arguments = json.loads(line[len(MARK) :])
                if call == "finish":
                    return arguments
                answer = getattr(self, f"on_{call}")(**arguments)
                print(json.dumps(answer, default=plain), file=engine.stdin, flush=True)
        except BrokenPipeError:
            noise += engine.stdout
        finally:
            engine.kill()
            engine.communicate()
        raise AnsibleActionFail("dshplay ended without a result:\n" + "".join(noise[-20:]))

    def on_execute(self, command, stdin):
        try:
            return self._low_level_execute_command(command, in_data=stdin.encode())
        except AnsibleConnectionFailure as error:
            return {"unreachable": str(error)}

    def _variables_of(self, host):
        return self._variables if host is None else self._variables["hostvars"][host]

    def on_names(self, host):
        return [name for name in self._variables_of(host) if name not in ALL_VARIABLES]

    def on_variable(self, host, name):
        try:
            written = self._variables_of(host)[name]
            value = self._rendered(written)
        except AnsibleError as error:
            return {"error": str(error), "is_undefined": isinstance(error, AnsibleUndefinedVariable)}
        return {"value": value, "sources": self._sources(written)}

    def _rendered(self, written):
        """Render a value wholly, since Ansible may leave a part of it until that is read."""
        return json.loads(json.dumps(self._templar.template(written), default=plain))

    def _sources(self, written):
        """Find what a value is made from. Once it is rendered, nothing else shows which parts of it are secret."""
        vaulted, variables, waiting = [], {}, [written]
        while waiting:
            for leaf in leaves(waiting.pop()):
                with suppress(AnsibleError):  # a vault that is not opened, or a variable that is not defined
                    if is_from_vault(leaf) and not self._templar.is_template(str(leaf)):
                        vaulted.append(str(leaf))
                    code = " ".join(re.findall(r"(?s)\{[{%].*?[%}]\}", leaf)) if isinstance(leaf, str) else ""
                    for name in set(re.findall(r"\w+", code)) - ALL_VARIABLES - variables.keys():
                        if name in self._variables:
                            variables[name] = None
                            waiting.append(self._variables[name])
        for name in variables:
            with suppress(AnsibleError):
                variables[name] = self._rendered(self._variables[name])
        return {"vaulted": vaulted, "variables": variables}
